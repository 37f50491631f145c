"""Names as numbers that fit an index. They are stored, so this function must never change."""

from hashlib import blake2b


def hash_of(*names: str) -> int:
    return int.from_bytes(blake2b("\0".join(names).encode(), digest_size=8).digest(), signed=True)
