"""The web application: API, console, health checks and metrics."""

from importlib.metadata import version
from pathlib import Path
from threading import Event

from fastapi import Depends, FastAPI, HTTPException, Request, Response
from fastapi.exceptions import RequestValidationError
from fastapi.middleware.gzip import GZipMiddleware
from fastapi.responses import JSONResponse, PlainTextResponse
from fastapi.staticfiles import StaticFiles
from prometheus_client import CONTENT_TYPE_LATEST, CollectorRegistry, generate_latest

from motewatch_cloud.alerts.outbox import Outbox
from motewatch_cloud.errors import ConflictError, NotFoundError
from motewatch_cloud.health import Health
from motewatch_cloud.schemas import API
from motewatch_cloud.settings import CloudSettings
from motewatch_cloud.store.database import OUTAGES, Store
from motewatch_cloud.web import access
from motewatch_cloud.web.api import cameras, changes, events, feed, upkeep

MAX_BODY_BYTES = 2**19


def create_app(
    store: Store, settings: CloudSettings, registry: CollectorRegistry, health: Health, outbox: Outbox, stop: Event
) -> FastAPI:
    app = FastAPI(
        title="motewatch",
        version=version("motewatch"),
        docs_url=None,  # These pages load their scripts from another host.
        redoc_url=None,
        max_body_size=MAX_BODY_BYTES,
        telemetry={"tracing": False, "metrics": False, "logs": False, "auto_configure": False},
        exception_handlers=dict.fromkeys((NotFoundError, ConflictError, RequestValidationError, *OUTAGES), _explain),
    )
    keys, stale_s = access.Keys(settings), settings.silent_s / 2
    app.add_middleware(GZipMiddleware, compresslevel=1)
    app.add_middleware(access.Guard, keys=keys, public_url=settings.public_url)
    app.include_router(access.router(keys))
    for router in (
        events.router(store),
        feed.router(store, stop),
        cameras.router(store, stale_s),
        changes.router(store, stale_s),
        upkeep.router(store, settings, health, outbox),
    ):
        app.include_router(router, prefix=API, dependencies=[Depends(_each_once)])

    @app.get("/healthz", include_in_schema=False)
    async def healthz() -> Response:
        return PlainTextResponse("ok")

    @app.get("/readyz", include_in_schema=False)
    async def readyz() -> Response:
        return PlainTextResponse("not ready", 503) if health.problem else PlainTextResponse("ok")

    @app.get("/metrics", include_in_schema=False)
    def metrics() -> Response:
        return Response(generate_latest(registry), media_type=CONTENT_TYPE_LATEST)

    app.mount("/", StaticFiles(directory=Path(__file__).with_name("console"), html=True))
    return app


async def _each_once(request: Request) -> None:
    """Only the last would count, and the answer would pass for that to another question."""
    if twice := [name for name in request.query_params if len(request.query_params.getlist(name)) > 1]:
        raise HTTPException(422, f"{twice[0]}: give it only once.")


async def _explain(_: Request, error: Exception) -> Response:
    if isinstance(error, RequestValidationError):
        # Without the values: one such as NaN cannot be written as JSON.
        problems = [{name: problem[name] for name in ("loc", "msg", "type")} for problem in error.errors()[:10]]
        return JSONResponse({"detail": problems}, 422)
    if isinstance(error, OUTAGES):
        return JSONResponse({"detail": "the database does not answer."}, 503, {"Retry-After": "2"})
    return JSONResponse({"detail": str(error)}, 404 if isinstance(error, NotFoundError) else 409)
