"""Passwords in addresses: putting them in, and keeping them out of sight."""

import re
from urllib.parse import quote, unquote

# People paste passwords with @, / and # unescaped, so the credentials run to the last @.
_CREDENTIALS = re.compile(r"(?<=://)(?P<user>[^:/]*)(?::(?P<password>.*))?@", re.DOTALL)
_UNESCAPED = "!$&'()*,;="
_PORT_THEN_PATH = re.compile(r"\d{1,5}/[^@]*")
_SECRET_FIELD = re.compile(r"((?:pass|pwd|pas|psw|token|key|secret|auth|sig)\w*=)[^&;]*", re.IGNORECASE)


def redact(url: str) -> str:
    url = _CREDENTIALS.sub(lambda found: f"{found['user']}:***@" if found["password"] is not None else "***@", url, 1)
    return _SECRET_FIELD.sub(r"\1***", url)


def with_credentials(url: str, user: str | None = None, password: str | None = None) -> str:
    """The address with its credentials escaped. Those given here replace those in it, and are taken literally."""
    found = _CREDENTIALS.search(url)
    # In host:554/path@name, the @ belongs to the path.
    if found and not (
        _PORT_THEN_PATH.fullmatch(found["password"] or "") and re.search(r"[.\[]|^localhost$", found["user"])
    ):
        url = url[: found.start()] + url[found.end() :]
        user = unquote(found["user"]) if user is None else user
        password = unquote(found["password"] or "") if password is None else password
    if not user and not password:
        return url
    return url.replace("://", f"://{quote(user or '', _UNESCAPED)}:{quote(password or '', _UNESCAPED)}@", 1)


def origin(url: str) -> str:
    """Scheme, host and port."""
    return re.sub(r"://(?:[^/]*@)?([^/?#]*).*", r"://\1", with_credentials(url), flags=re.DOTALL).lower()
