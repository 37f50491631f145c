"""The root of every error that a user can act on."""

from pydantic import ValidationError


class MotewatchError(Exception):
    """Its message is one line that names the place, the cause and, where there is one, the remedy."""


def describe(error: ValidationError) -> str:
    """What pydantic refused, on one line and without the values, which may be secrets."""
    return "; ".join(
        ": ".join(filter(None, [".".join(map(str, problem["loc"])), problem["msg"].removeprefix("Value error, ")]))
        for problem in error.errors()
    )
