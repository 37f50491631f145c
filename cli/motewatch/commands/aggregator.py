from typer import Context

from motewatch.commands import options


def aggregator(
    context: Context,
    redis: options.Redis = None,
    db: options.Db = None,
    redis_password_file: options.RedisPasswordFile = None,
    db_password_file: options.DbPasswordFile = None,
    host: options.Host = None,
    port: options.Port = None,
    token_file: options.TokenFile = None,
    read_token_file: options.ReadTokenFile = None,
    public_url: options.PublicUrl = None,
    keep_days: options.KeepDays = None,
    keep_bytes: options.KeepBytes = None,
    silent_s: options.SilentS = None,
    config: options.Config = None,
) -> None:
    """Store every site's events, and serve the console and the API. Alerts are set in the --config file."""
    from motewatch.signals import stop_on_signals

    stop = stop_on_signals()
    from motewatch.settings import load
    from motewatch_cloud.aggregator import Aggregator
    from motewatch_cloud.settings import AggregatorSettings

    settings = load(AggregatorSettings, context.params)
    Aggregator(settings, settings.db.get_secret_value(), settings.redis, stop).run(stop)
