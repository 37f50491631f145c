"""Passwords in addresses: putting them in, and keeping them out of sight."""

import re
from urllib.parse import quote, unquote

_UNESCAPED = "!$&'()*,;="
_HOST = r"(?:\[[\w:.%]+\]|[\w.-]+)"
# People paste passwords with @, / and # unescaped, so credentials run to the last @. The exceptions are an @ in a
# query, and one in a path that follows what is plainly a host and a port.
_PLAIN_START = re.compile(
    rf"(?:[^/?]*@)?{_HOST}(?::\d+)?(?=/[^@]*[?&]\w+=)|(?:localhost|\[.*?\]|[\w-]+\.[\w.-]+):\d+(?=/[^@]*@[^.:/]*$)"
)
_SECRET_IN_PATH = re.compile(r"((?:pas|pwd|psw|token|key|secret|auth|sig)\w*=)[^&]*", re.IGNORECASE)
_HARMLESS = {"camera", "channel", "profile", "resolution", "ssl_ca_certs", "stream", "subtype", "user", "usr"}


def _split(url: str) -> tuple[str, str | None, str]:
    """The scheme with its slashes, the credentials if there are any, and the rest."""
    scheme, slashes, rest = url.partition("://")
    plain = _PLAIN_START.match(rest)
    at = rest.rfind("@", 0, plain.end() if plain else len(rest))
    return scheme + slashes, rest[:at] if at >= 0 else None, rest[at + 1 :]


def redact(url: str) -> str:
    scheme, credentials, rest = _split(url)
    if credentials is not None:
        user, colon, _ = credentials.partition(":")
        scheme += f"{user}:***@" if colon else "***@"
    rest = re.sub(
        r"(?<=[?&])(\w+)=[^&]*", lambda pair: pair[0] if pair[1].lower() in _HARMLESS else f"{pair[1]}=***", rest
    )
    return scheme + _SECRET_IN_PATH.sub(r"\1***", rest)


def credentials_of(url: str) -> tuple[str, str] | None:
    """The user name and the password."""
    if (credentials := _split(url)[1]) is None:
        return None
    user, _, password = credentials.partition(":")
    return unquote(user), unquote(password)


def with_credentials(url: str, user: str | None = None, password: str | None = None) -> str:
    """The address with its credentials escaped. Those given here replace those in it, and are taken literally."""
    (scheme, _, rest), own = _split(url), credentials_of(url) or ("", "")
    user, password = own[0] if user is None else user, own[1] if password is None else password
    return scheme + (f"{quote(user, _UNESCAPED)}:{quote(password, _UNESCAPED)}@" if user or password else "") + rest


def origin(url: str) -> str:
    """Scheme, host and port."""
    scheme, _, rest = _split(url)
    return (scheme + re.split(r"[/?#]", rest)[0]).lower()


def resembles_address(text: str) -> bool:
    """Also one with a slash or its scheme missing, which would otherwise be echoed as a file name, password and all."""
    return bool(re.match(r"\s*(?:(?:rtsps?|https?)(?:[:;]/|//)|\w+://|[^/]*:[^/]*@)", text, re.IGNORECASE))
