"""The web application: API, console, health checks and metrics."""

from collections.abc import Awaitable, Callable
from pathlib import Path

from fastapi import FastAPI, Request, Response
from fastapi.responses import PlainTextResponse
from fastapi.staticfiles import StaticFiles
from prometheus_client import CONTENT_TYPE_LATEST, CollectorRegistry, generate_latest
from pydantic import SecretStr
from sqlalchemy import Engine

from motewatch_cloud.web import api
from motewatch_proto.access import refusal

_HEADERS = {
    "Content-Security-Policy": "default-src 'self'; frame-ancestors 'none'",
    "Cross-Origin-Resource-Policy": "same-origin",
    "X-Content-Type-Options": "nosniff",
}


def create_app(
    engine: Engine, registry: CollectorRegistry, token: SecretStr | None, ready: Callable[[], bool]
) -> FastAPI:
    # FastAPI's documentation pages load their scripts from another host.
    app = FastAPI(title="motewatch", docs_url=None, redoc_url=None)
    app.include_router(api.router(engine))

    @app.middleware("http")
    async def guard(request: Request, answer: Callable[[Request], Awaitable[Response]]) -> Response:
        headers = request.headers
        if refused := refusal(request.scope["path"], headers.get("host", ""), headers.get("authorization", ""), token):
            return PlainTextResponse(refused[1], refused[0], {"WWW-Authenticate": 'Basic realm="motewatch"'})
        response = await answer(request)
        response.headers.update(_HEADERS)
        return response

    @app.get("/healthz", include_in_schema=False)
    async def healthz() -> Response:
        return PlainTextResponse("ok")

    @app.get("/readyz", include_in_schema=False)
    async def readyz() -> Response:
        return PlainTextResponse("ok") if ready() else PlainTextResponse("not ready", 503)

    @app.get("/metrics", include_in_schema=False)
    def metrics() -> Response:
        return Response(generate_latest(registry), media_type=CONTENT_TYPE_LATEST)

    app.mount("/", StaticFiles(directory=Path(__file__).with_name("console"), html=True))
    return app
