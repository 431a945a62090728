"""How a file was read, kept so that a later file from the same hands is read alike."""

from collections.abc import Sequence
from dataclasses import replace
from typing import Any

from geoknn.columns import as_list
from geoknn.errors import GeoKNNError, Option, notify, withheld_notices
from geoknn.io import tables
from geoknn.io.reading import Source

Habits = dict[str, Any]
"""The options of a `Source` that were given or that its cells proved, and its `separator`."""

_OPTIONS = ("coordinates", "crs", "encoding", "header", "decimal", "dates", "missing", "zero")


def habits_of(source: Source) -> Habits:
    """The habits of a file that has been read."""
    given = {name: getattr(source, name) for name in _OPTIONS if _is_given(source, name)}
    return source.parser.proven | given | {"separator": source.storage.separator}


def read_alike(source: Source, sample: Source, known: Sequence[Habits]) -> Source:
    """A file with the first of the `known` habits that suit it. Its own options come first.

    `sample` is the file itself or, for a folder, one of its parts.
    """
    suited = (_suited(sample, habits) for habits in known)
    options = next((each for each in suited if each is not None), {})
    shown = [Option(name, getattr(value, "srs", value)) for name, value in options.items()]
    notify(
        "{}: read as for the fit, with" + " {}" * len(shown) + ".",
        bool(shown),
        source.label,
        *shown,
    )
    return replace(source, **options) if options else source


def _suited(source: Source, habits: Habits) -> dict[str, Any] | None:
    """The habits that apply to a file, or None if it lacks the coordinates that they name."""
    options = {n: v for n, v in habits.items() if n in _OPTIONS and not _is_given(source, n)}
    header = options.pop("header", None)
    with withheld_notices():
        trial = replace(source, **options)
        try:
            first = trial.storage.first
        except GeoKNNError:
            if header is None:
                raise
            options["header"] = header
            trial = replace(source, **options)
            first = trial.storage.first
        if (shapes := tables.main_shapes(first)) and tables.crs_of(first, shapes):
            options = {n: v for n, v in options.items() if n not in ("coordinates", "crs")}
        elif not all(map(trial.has, _place_columns(options.get("coordinates")))):
            return None
        if trial.storage.separator != habits.get("separator") or trial.parser.contradicts_decimal:
            options.pop("decimal", None)
    return options


def _place_columns(coordinates: Any) -> list[Any]:
    """The columns that `coordinates` names, in any of its forms."""
    if not isinstance(coordinates, str):
        return as_list(coordinates)
    return coordinates.partition(":")[0].split(",")


def _is_given(source: Source, name: str) -> bool:
    return getattr(source, name) not in (None, "auto", ())
