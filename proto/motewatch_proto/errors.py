"""The root of every error that a user can act on."""

import re

from pydantic import ValidationError

_PLAINER = {
    "tuple_type": "expected a list",
    "model_type": "expected keys with values",
    "extra_forbidden": "there is no such setting",
    "missing": "is needed",
}
_MOST_PROBLEMS = 3


class MotewatchError(Exception):
    """Its message is one line that names the place, the cause and, where there is one, the remedy."""


def describe(error: ValidationError) -> str:
    """What pydantic refused, on one line and without the values, which may be secrets."""
    problems = []
    for problem in error.errors()[:_MOST_PROBLEMS]:
        # A slip of punctuation can turn a password into a key.
        place = ".".join(part if re.fullmatch(r"[a-z_-]+|\d{1,3}", part) else "?" for part in map(str, problem["loc"]))
        cause = _PLAINER.get(problem["type"]) or problem["msg"].removeprefix("Value error, ")
        problems.append(f"{place}: {cause}" if place else cause)
    return "; ".join(problems)
