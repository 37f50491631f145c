"""Events as files, a page at a time."""

import csv
import io
from collections.abc import Iterable, Iterator, Sequence

from motewatch_cloud.schemas import Event

_SHAPES = {"trail", "corners"}
_COLUMNS = [name for name in Event.model_fields if name not in _SHAPES]
_FORMULA_STARTS = tuple(
    "=+-@\t\r\n\N{FULLWIDTH EQUALS SIGN}\N{FULLWIDTH PLUS SIGN}\N{FULLWIDTH HYPHEN-MINUS}\N{FULLWIDTH COMMERCIAL AT}"
)


def as_jsonl(pages: Iterable[Sequence[Event]]) -> Iterator[str]:
    return ("".join(f"{event.model_dump_json()}\n" for event in page) for page in pages)


def as_csv(pages: Iterable[Sequence[Event]], bom: bool) -> Iterator[str]:
    yield "\ufeff" * bom + ",".join(_COLUMNS) + "\r\n"
    for page in pages:
        text = io.StringIO()
        rows = (event.model_dump(mode="json", exclude=_SHAPES).values() for event in page)
        # Quoted, so that no part of a name starts a cell where a spreadsheet splits at semicolons.
        csv.writer(text, quoting=csv.QUOTE_NONNUMERIC).writerows(map(_cell, row) for row in rows)
        yield text.getvalue()


def _cell(value: object) -> object:
    """A spreadsheet would run a name that looks like a formula."""
    value = " | ".join(value) if isinstance(value, list) else value
    return f"'{value}" if isinstance(value, str) and value.lstrip(" ").startswith(_FORMULA_STARTS) else value
