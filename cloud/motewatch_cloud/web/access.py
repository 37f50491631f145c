"""Who may ask."""

import hmac
from base64 import b64decode

from pydantic import SecretStr
from starlette.requests import Request
from starlette.responses import PlainTextResponse, Response

from motewatch_proto.secrets import is_loopback

OPEN_PATHS = {"/healthz", "/readyz"}


def refusal(request: Request, token: SecretStr | None) -> Response | None:
    if request.scope["path"] in OPEN_PATHS:
        return None
    if token is None:
        # A page elsewhere can point its own name at 127.0.0.1, but then that name is in the Host header.
        local = is_loopback(request.url.hostname or "")
        return None if local else PlainTextResponse("Without a token, only localhost is served.", 403)
    if hmac.compare_digest(_offered(request), token.get_secret_value().encode()):
        return None
    challenge = {"WWW-Authenticate": 'Basic realm="motewatch"'}
    return PlainTextResponse("Give the token, as a bearer token or as the password.", 401, challenge)


def _offered(request: Request) -> bytes:
    scheme, _, value = request.headers.get("authorization", "").partition(" ")
    try:
        return b64decode(value).partition(b":")[2] if scheme.lower() == "basic" else value.encode("latin-1")
    except ValueError:
        return b""
