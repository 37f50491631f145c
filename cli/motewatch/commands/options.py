"""Flags that several commands share. None means not given, so that a variable or the file may speak."""

from pathlib import Path
from typing import Annotated

from typer import Option

Config = Annotated[Path | None, Option(metavar="FILE", help="A YAML file of settings. Flags override it.")]
ModelFile = Annotated[Path | None, Option(metavar="FILE", help="An ONNX model from `train`. Default: the shipped one.")]
Threads = Annotated[int | None, Option(metavar="N", help="Threads for decoding and for the network.")]
Fps = Annotated[float | None, Option(help="The frame rate of folders of pictures. Default: 25.")]
