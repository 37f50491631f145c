"""A private certificate authority for a fleet, and what each agent needs from it."""

import ipaddress
import re
import secrets
from collections.abc import Sequence
from datetime import UTC, datetime, timedelta
from pathlib import Path

from cryptography import x509
from cryptography.hazmat.primitives import hashes, serialization
from cryptography.hazmat.primitives.asymmetric import ec
from cryptography.x509.oid import ExtendedKeyUsageOID, NameOID

from motewatch_edge.errors import ControlError

_AUTHORITY = "motewatch fleet authority"
_LIFE = timedelta(days=3650)


def make_certificates(folder: Path, hosts: Sequence[str]) -> list[Path]:
    """Write ca.pem, ca.key and token unless they are there, and a folder for each host. Returns those folders.

    Each host has its own key, so that a stolen box cannot pass for another.
    """
    for host in hosts:
        if not re.fullmatch(r"[A-Za-z0-9:][A-Za-z0-9.:_-]{0,62}", host) or (":" in host and not _ip(host)):
            raise ControlError(f"{host!r} is not a host name or an IP address. Leave out the port.")
    folder.mkdir(mode=0o700, parents=True, exist_ok=True)
    if not (folder / "ca.pem").exists():
        key = _new_key(folder / "ca.key")
        _sign(folder / "ca.pem", _AUTHORITY, key, key, [x509.BasicConstraints(ca=True, path_length=0)])
    if not (folder / "token").exists():
        _write_private(folder / "token", secrets.token_urlsafe(32).encode())
    try:
        authority = serialization.load_pem_private_key((folder / "ca.key").read_bytes(), password=None)
    except ValueError, TypeError:
        authority = None
    if not isinstance(authority, ec.EllipticCurvePrivateKey):
        raise ControlError(f"{folder / 'ca.key'}: not the key that this command made. Restore it, or use a new --out.")
    for host in hosts:
        (folder / host).mkdir(exist_ok=True)
        name = x509.IPAddress(address) if (address := _ip(host)) else x509.DNSName(host)
        extensions = [x509.SubjectAlternativeName([name]), x509.ExtendedKeyUsage([ExtendedKeyUsageOID.SERVER_AUTH])]
        _sign(folder / host / "cert.pem", host, _new_key(folder / host / "key.pem"), authority, extensions)
    return [folder / host for host in hosts]


def _ip(host: str) -> ipaddress.IPv4Address | ipaddress.IPv6Address | None:
    try:
        return ipaddress.ip_address(host)
    except ValueError:
        return None


def _new_key(path: Path) -> ec.EllipticCurvePrivateKey:
    key = ec.generate_private_key(ec.SECP256R1())
    form = serialization.Encoding.PEM, serialization.PrivateFormat.PKCS8
    _write_private(path, key.private_bytes(*form, serialization.NoEncryption()))
    return key


def _sign(
    path: Path,
    subject: str,
    key: ec.EllipticCurvePrivateKey,
    authority: ec.EllipticCurvePrivateKey,
    extensions: Sequence[x509.ExtensionType],
) -> None:
    issuer_name, subject_name = (
        x509.Name([x509.NameAttribute(NameOID.COMMON_NAME, name)]) for name in (_AUTHORITY, subject)
    )
    start = datetime.now(UTC) - timedelta(days=1)  # For clocks that run behind.
    draft = x509.CertificateBuilder(
        issuer_name, subject_name, key.public_key(), x509.random_serial_number(), start, start + _LIFE
    )
    # Python's own TLS, which Redis links use, insists on these.
    signing = x509.KeyUsage(True, False, False, False, False, key is authority, False, False, False)
    identifiers = [
        x509.SubjectKeyIdentifier.from_public_key(key.public_key()),
        x509.AuthorityKeyIdentifier.from_issuer_public_key(authority.public_key()),
    ]
    for extension in (*extensions, signing, *identifiers):
        draft = draft.add_extension(extension, critical=isinstance(extension, x509.BasicConstraints | x509.KeyUsage))
    path.write_bytes(draft.sign(authority, hashes.SHA256()).public_bytes(serialization.Encoding.PEM))


def _write_private(path: Path, content: bytes) -> None:
    path.touch(0o600)
    path.write_bytes(content)
