"""Finding a table's columns by name, whatever their case and spacing."""

import re
from collections.abc import Collection, Hashable
from functools import lru_cache
from numbers import Integral
from typing import Any

from geoknn.errors import GeoKNNError, sample_of, suggestion

PERCENT_WORD = "%|pct.*|.*pct|perc|percent.*|pourcent.*|porcent.*|prozent.*|procent.*"
SHARE_WORD = "shares?|.*anteil|aandeel|prop|proportion|frac|fraction|part|turnout|probability"


@lru_cache(maxsize=4096, typed=True)
def folded(name: Hashable) -> str:
    """A column name without its case and spacing."""
    return "_".join(str(name).casefold().split())


def has_word(name: Hashable, pattern: str) -> bool:
    """Whether a word of a column's name matches a regular expression.

    >>> has_word("P14_POP", "pop"), has_word("totalPop2020", "pop"), has_word("popular", "pop")
    (True, True, False)
    """
    spaced = re.sub("(?<=[a-z])(?=[A-Z])", " ", str(name)).casefold()
    return any(re.fullmatch(pattern, word) for word in re.findall(r"%|[a-zà-ÿ]+", spaced))


def listed(columns: Any) -> list[Any]:
    """Column names as a list. Pandas' own iteration over them is many times slower."""
    return columns.tolist() if hasattr(columns, "tolist") else list(columns)


def as_list(names: Any) -> list[Any]:
    """Column names as a list, from none, one or several."""
    if names is None:
        return []
    return [names] if isinstance(names, str | Integral) else list(dict.fromkeys(names))


def has_column(table: object, name: Hashable) -> bool:
    """Whether something is a table with this column."""
    return folded(name) in map(folded, listed(getattr(table, "columns", ())))


def find_column(columns: Collection[Any], name: Hashable) -> Any:
    """The column meant by `name`: itself, or the only one that differs in case and spacing."""
    columns = listed(columns)
    matches = [column for column in columns if column == name]
    matches = matches or [column for column in columns if folded(column) == folded(name)]
    if not matches:
        raise GeoKNNError(f"There is no column {name!r}. {suggestion(name, columns)}", column=name)
    if len(matches) > 1:
        raise GeoKNNError(f"{name!r} is any of {sample_of(matches)}. Rename one.", column=name)
    return matches[0]


def unused_name(name: str, taken: Collection[Any]) -> str:
    """`name`, with underscores added until it is no other column's."""
    return unused_name(f"{name}_", taken) if folded(name) in map(folded, taken) else name
