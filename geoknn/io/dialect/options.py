"""What a user may say of how a file writes its values, where the file cannot show it."""

import re
from collections.abc import Sequence
from dataclasses import dataclass

from geoknn.errors import GeoKNNError, Option

type Marks = str | float | Sequence[str | float]

DECIMAL_MARKS = Option("decimal", "."), Option("decimal", ",")
DATE_ORDERS = Option("dates", "dmy"), Option("dates", "mdy")


@dataclass(frozen=True)
class Dialect:
    """The options of `geoknn.read` that have the same names."""

    decimal: str | None = None
    dates: str | None = None
    missing: tuple[str, ...] = ()
    zero: tuple[str, ...] = ()
    keep: tuple[str, ...] = ()

    def __post_init__(self) -> None:
        if self.decimal not in (None, ".", ","):
            raise GeoKNNError("The decimal mark is set by {} or {}.", *DECIMAL_MARKS)
        if self.dates not in (None, "dmy", "mdy"):
            raise GeoKNNError("The order of dates is set by {} or {}.", *DATE_ORDERS)
        if wrong := [mark for mark in self.keep if not re.fullmatch(r"-?\d+(\.\d+)?", mark)]:
            raise GeoKNNError("{} lists numbers, and {!r} is not one.", Option("keep"), wrong[0])
        if both := set(self.missing) & set(self.zero):
            message = "{!r} cannot be in both {} and {}."
            raise GeoKNNError(message, min(both), Option("missing"), Option("zero"))


def as_marks(marks: Marks) -> tuple[str, ...]:
    """One mark or several, as they would be written in a cell."""
    listed = [marks] if isinstance(marks, str | int | float) else marks
    return tuple(mark.strip() if isinstance(mark, str) else f"{mark:.15g}" for mark in listed)
