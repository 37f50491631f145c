"""Who may read, and who may change. Every request passes here first."""

import hmac
import time
from base64 import b64encode
from hashlib import sha256
from pathlib import Path
from typing import Literal
from urllib.parse import parse_qs

from fastapi import APIRouter, Request, Response
from fastapi.responses import HTMLResponse, JSONResponse, RedirectResponse
from pydantic import BaseModel, SecretStr
from starlette.datastructures import MutableHeaders
from starlette.types import ASGIApp, Message, Receive, Scope, Send

from motewatch_cloud.schemas import API
from motewatch_cloud.settings import CloudSettings
from motewatch_proto.access import OPEN_PATHS, has_token, refusal

Role = Literal["operator", "viewer"]

SESSION_S = 30 * 86_400

_LOGIN = Path(__file__).with_name("login.html").read_text()
_LOGIN_STYLE = b64encode(sha256(_LOGIN.partition("<style>")[2].partition("</style>")[0].encode()).digest()).decode()
_HEADERS = {
    "Cache-Control": "no-store",
    "Content-Security-Policy": f"default-src 'self'; style-src 'self' 'sha256-{_LOGIN_STYLE}'; base-uri 'none'; "
    "form-action 'self'; frame-ancestors 'none'",
    "Cross-Origin-Opener-Policy": "same-origin",
    "Cross-Origin-Resource-Policy": "same-origin",
    "Referrer-Policy": "same-origin",
    "X-Content-Type-Options": "nosniff",
}


class Session(BaseModel):
    role: Role
    can_log_out: bool


class Keys:
    """A browser's cookie is its expiry signed with a token. Any aggregator can check it, and a new token ends it."""

    def __init__(self, settings: CloudSettings) -> None:
        given: dict[Role, SecretStr | None] = {"operator": settings.token, "viewer": settings.read_token}
        self.tokens = {role: token for role, token in given.items() if token}

    def role_of(self, request: Request) -> Role | None:
        if authorization := request.headers.get("authorization"):
            return self.role_for(authorization)
        cookie = request.cookies.get(_cookie_name(request), "")
        expiry = cookie.partition(".")[0]
        if not (expiry.isdecimal() and len(expiry) < 12 and int(expiry) > time.time()):
            return None
        return next(
            (role for role in self.tokens if hmac.compare_digest(cookie.encode(), self._cookie(role, expiry).encode())),
            None,
        )

    def role_for(self, authorization: str) -> Role | None:
        return next((role for role, token in self.tokens.items() if has_token(authorization, token)), None)

    def remember(self, role: Role, request: Request, response: Response) -> None:
        secure = request.url.scheme == "https" or request.headers.get("origin", "").startswith("https:")
        cookie = self._cookie(role, str(int(time.time()) + SESSION_S))
        # Lax, so that the link in an alert opens without a second login. Other origins are refused before it is read.
        response.set_cookie(_cookie_name(request), cookie, SESSION_S, secure=secure, httponly=True, samesite="lax")

    def _cookie(self, role: Role, expiry: str) -> str:
        key = self.tokens[role].get_secret_value().encode()
        return f"{expiry}.{hmac.digest(key, f'console session {expiry}'.encode(), 'sha256').hex()}"


class Guard:
    def __init__(self, app: ASGIApp, keys: Keys, public_url: str | None) -> None:
        self._app, self._keys, self._public_url = app, keys, (public_url or "").lower()

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        async def send_with_headers(message: Message) -> None:
            if message["type"] == "http.response.start":
                headers = MutableHeaders(scope=message)
                for name, value in _HEADERS.items():
                    headers.setdefault(name, value)
            await send(message)

        refused = self._refusal(Request(scope)) if scope["type"] == "http" else None
        await (refused or self._app)(scope, receive, send_with_headers)

    def _refusal(self, request: Request) -> Response | None:
        path, reads = request.scope["path"], request.method in ("GET", "HEAD")
        if path in OPEN_PATHS:
            return None
        if not self._keys.tokens and (foreign_host := refusal(path, request.headers.get("host", ""), "", None)):
            return _answer(*foreign_host)
        # A link from elsewhere may open the console. That shows the other page nothing, and changes nothing.
        if self._from_elsewhere(request) and not (
            reads and path == "/" and request.headers.get("sec-fetch-dest") == "document"
        ):
            return _answer(403, "A page from another origin may not use this server.")
        request.state.role = role = self._keys.role_of(request) if self._keys.tokens else "operator"
        if (request.method, path) in (("POST", "/"), ("DELETE", f"{API}/session")):
            return None
        if role is None:
            return _login_page("") if path == "/" else _answer(401, "Give a token, as a bearer token, or log in.")
        return None if reads or role == "operator" else _answer(403, "This token may only read.")

    def _from_elsewhere(self, request: Request) -> bool:
        """Browsers say so outright to a secure address, loopback included. To others they give only the Origin."""
        site, origin = request.headers.get("sec-fetch-site"), request.headers.get("origin", "").lower()
        if site:
            return site not in ("same-origin", "none")
        return (
            bool(origin)
            and origin != self._public_url
            and origin.partition("://")[2] != request.headers.get("host", "").lower()
        )


def router(keys: Keys) -> APIRouter:
    api = APIRouter(tags=["access"])

    @api.post("/", include_in_schema=False, max_body_size=4096)
    async def log_in(request: Request) -> Response:
        """At the console's own address, so that the browser keeps the part after # that a link came with."""
        token = parse_qs((await request.body()).decode(errors="replace")).get("token", [""])[0].strip()
        if (role := keys.role_for(f"Bearer {token}")) is None:
            return _login_page("That is not one of this aggregator's tokens.")
        response = RedirectResponse("/", 303)
        keys.remember(role, request, response)
        return response

    @api.get(f"{API}/session")
    async def session(request: Request, response: Response) -> Session:
        """What the caller may do. It renews a browser's login, so that a wall screen stays logged in."""
        if remembered := bool(keys.tokens) and "authorization" not in request.headers:
            keys.remember(request.state.role, request, response)
        return Session(role=request.state.role, can_log_out=remembered)

    @api.delete(f"{API}/session", status_code=204)
    async def log_out(request: Request, response: Response) -> None:
        response.delete_cookie(_cookie_name(request))

    return api


def _cookie_name(request: Request) -> str:
    """Browsers share cookies between a host's ports."""
    port = request.headers.get("host", "").rpartition(":")[2]
    return f"motewatch-{port}" if port.isascii() and port.isdecimal() else "motewatch"


def _login_page(problem: str) -> Response:
    return HTMLResponse(_LOGIN.replace("PROBLEM", problem), 401, {"WWW-Authenticate": "Bearer"})


def _answer(status: int, detail: str) -> Response:
    return JSONResponse({"detail": detail}, status, {"WWW-Authenticate": "Bearer"} if status == 401 else None)
