"""Who may ask, on every port that motewatch opens."""

import hmac
import ipaddress
import re
from base64 import b64decode
from typing import Annotated

from pydantic import AfterValidator, SecretStr

OPEN_PATHS = {"/healthz", "/readyz"}


def _check_token(token: SecretStr) -> SecretStr:
    if not re.fullmatch(r"[!-~]{16,512}", token.get_secret_value().strip()):
        raise ValueError("use 16 to 512 ASCII characters without spaces")
    return SecretStr(token.get_secret_value().strip())


Token = Annotated[SecretStr, AfterValidator(_check_token)]


def is_loopback(host: str) -> bool:
    try:
        return ipaddress.ip_address(host.strip("[]")).is_loopback
    except ValueError:
        return host.lower() == "localhost"


def has_token(authorization: str, token: SecretStr) -> bool:
    """As a bearer token, or as the password that a browser asks for."""
    scheme, _, value = authorization.partition(" ")
    try:
        offered = b64decode(value).partition(b":")[2] if scheme.lower() == "basic" else value.encode()
    except ValueError:
        return False
    return hmac.compare_digest(offered, token.get_secret_value().encode())


def refusal(path: str, host: str, authorization: str, token: SecretStr | None) -> tuple[int, str] | None:
    """The status and the reason, unless an HTTP request with this path and these headers may be answered."""
    if path in OPEN_PATHS:
        return None
    if token:
        return None if has_token(authorization, token) else (401, "Give the token, as a bearer token or a password.")
    # A page elsewhere can point its own name at 127.0.0.1, but then that name is in the Host header.
    return None if is_loopback(re.sub(r":\d+$", "", host)) else (403, "Without a token, only localhost is served.")
