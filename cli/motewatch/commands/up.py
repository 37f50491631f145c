from typing import Annotated

from typer import Context, Exit, Option

from motewatch.commands import options


def up(
    context: Context,
    sources: options.Sources = None,
    config: options.Config = None,
    port: options.Port = None,
    host: options.Host = None,
    redis: Annotated[str | None, Option(metavar="URL", help="Go through Redis, where other sites can join.")] = None,
    db: Annotated[str | None, Option(metavar="URL", help="Default: motewatch.db in the state folder.")] = None,
    redis_password_file: options.RedisPasswordFile = None,
    db_password_file: options.DbPasswordFile = None,
    site: options.Site = None,
    state: options.State = None,
    model: options.ModelFile = None,
    device: options.Device = None,
    threads: options.Threads = None,
    rate: options.Rate = None,
    scan_s: options.ScanS = None,
    username: options.Username = None,
    password_file: options.PasswordFile = None,
    fps: options.Fps = None,
    token_file: options.TokenFile = None,
    read_token_file: options.ReadTokenFile = None,
    public_url: options.PublicUrl = None,
    keep_days: options.KeepDays = None,
    keep_bytes: options.KeepBytes = None,
    silent_s: options.SilentS = None,
) -> None:
    """Run an agent, an aggregator and the console on this box. Everything is kept in ./motewatch-state."""
    from motewatch.signals import stop_on_signals

    stop = stop_on_signals()
    from motewatch.one_box import UpSettings, run_one_box
    from motewatch.settings import load

    if run_one_box(load(UpSettings, context.params), stop):
        raise Exit(1)


def demo(
    context: Context,
    port: options.Port = None,
    duration: Annotated[float | None, Option(metavar="S", help="Stop after this many seconds.")] = None,
) -> None:
    """Run `up` on four generated cameras."""
    from motewatch.signals import stop_on_signals

    stop = stop_on_signals()
    from motewatch.demo import DemoSettings, run_demo
    from motewatch.settings import load

    run_demo(load(DemoSettings, context.params), stop)
