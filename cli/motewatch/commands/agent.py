from typing import Annotated

from typer import Context, Exit, Option

from motewatch.commands import options


def agent(
    context: Context,
    sources: options.Sources = None,
    config: options.Config = None,
    site: options.Site = None,
    redis: options.Redis = None,
    redis_password_file: options.RedisPasswordFile = None,
    state: options.State = None,
    model: options.ModelFile = None,
    device: options.Device = None,
    threads: options.Threads = None,
    rate: options.Rate = None,
    scan_s: options.ScanS = None,
    username: options.Username = None,
    password_file: options.PasswordFile = None,
    fps: options.Fps = None,
    spool_bytes: Annotated[str | None, Option(metavar="SIZE", help="The spool's cap. Default: 1GiB.")] = None,
    preview_s: Annotated[float | None, Option(metavar="S", help="Seconds between previews. Default: 3.")] = None,
    grpc: Annotated[str | None, Option(metavar="[HOST:]PORT|off", help="Default: 127.0.0.1:50051.")] = None,
    metrics: Annotated[str | None, Option(metavar="[HOST:]PORT|off", help="Default: 127.0.0.1:9464.")] = None,
    tls_cert: Annotated[str | None, Option(metavar="FILE", help="For gRPC. See `fleet certs`.")] = None,
    tls_key: Annotated[str | None, Option(metavar="FILE")] = None,
    token_file: options.TokenFile = None,
    read_token_file: options.ReadTokenFile = None,
    demo: Annotated[int | None, Option(metavar="N", help="Watch 1 to 4 generated cameras, and no others.")] = None,
) -> None:
    """Watch a site's cameras, and send events to the aggregator. With only files, exit once all are confirmed."""
    from motewatch.signals import stop_on_signals

    stop = stop_on_signals()
    from motewatch.lone_agent import SiteSettings, run_site
    from motewatch.settings import load

    if run_site(load(SiteSettings, context.params), stop):
        raise Exit(1)
