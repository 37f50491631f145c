"""Numbers in sentences."""


def several(count: int, noun: str) -> str:
    """For nouns whose plural ends in s."""
    return f"{count:,} {noun}{'' if count == 1 else 's'}"
