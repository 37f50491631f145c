"""Flags that several commands share. None means not given, so that a variable or the file may speak."""

from pathlib import Path
from typing import Annotated

from typer import Argument, Option

Config = Annotated[Path | None, Option(metavar="FILE", help="A YAML file of settings. Flags override it.")]
ModelFile = Annotated[Path | None, Option(metavar="FILE", help="An ONNX model from `train`. Default: the shipped one.")]
Threads = Annotated[int | None, Option(metavar="N", help="Threads for decoding and for the network.")]
Fps = Annotated[float | None, Option(help="The rate of folders of pictures, and of bare streams. Default: 25.")]
Device = Annotated[
    str | None, Option(help="Where the model runs: cpu (the default), cuda, cuda:1, tensorrt, openvino.")
]
Sources = Annotated[
    list[str] | None,
    Argument(metavar="[SOURCE]...", help="rtsp:// or http:// addresses, /dev/video devices, or files."),
]
Redis = Annotated[str | None, Option(metavar="URL", help="redis://HOST:PORT, or rediss:// for TLS.")]
Db = Annotated[str | None, Option(metavar="URL", help="postgresql://..., or by default sqlite:///motewatch.db.")]
RedisPasswordFile = Annotated[Path | None, Option(metavar="FILE", help="Holds the password for --redis.")]
DbPasswordFile = Annotated[Path | None, Option(metavar="FILE", help="Holds the password for --db.")]
ScanS = Annotated[
    float | None, Option(metavar="S", help="Seconds between scans of the whole frame. Default: 0.2; 0 for always.")
]
Site = Annotated[str | None, Option(metavar="NAME", help="This site's name.")]
State = Annotated[Path | None, Option(metavar="DIR", help="Where the spool, the cameras and the models are kept.")]
Rate = Annotated[float | None, Option(help="Frames analysed each second. Default: 10 if live, all of a file.")]
Username = Annotated[str | None, Option(help="For the cameras. The password goes in a file or MOTEWATCH_PASSWORD.")]
PasswordFile = Annotated[Path | None, Option(metavar="FILE", help="Holds the cameras' password.")]
Host = Annotated[str | None, Option(help="Default: 127.0.0.1. Any other needs MOTEWATCH_TOKEN.")]
Port = Annotated[int | None, Option(metavar="P", help="The console's port. Default: 8080.")]
TokenFile = Annotated[Path | None, Option(metavar="FILE", help="Holds the token. Or set MOTEWATCH_TOKEN.")]
ReadTokenFile = Annotated[Path | None, Option(metavar="FILE", help="Holds a token that may only read.")]
PublicUrl = Annotated[str | None, Option(metavar="URL", help="Where people open the console, for links in alerts.")]
KeepDays = Annotated[float | None, Option(metavar="N", help="How long unreviewed events are kept. Default: 365.")]
KeepBytes = Annotated[str | None, Option(metavar="SIZE", help="The room for events, such as 500GB. Default: 20GiB.")]
SilentS = Annotated[float | None, Option(metavar="S", help="When a silent agent raises a notice. Default: 30.")]
