"""How a file was read, kept so that a later file from the same hands is read alike."""

from collections.abc import Sequence
from dataclasses import replace
from typing import Any

from geoknn.columns import as_list
from geoknn.errors import GeoKNNError, Option, notify
from geoknn.geometry.crs import as_crs
from geoknn.geometry.places import find_coordinates, is_degrees
from geoknn.io import tables
from geoknn.io.reading import Source

Habits = dict[str, Any]
"""The options of a `Source` that were given or that its cells proved, and its `separator`."""

_OPTIONS = (
    "coordinates",
    "crs",
    "encoding",
    "header",
    "decimal",
    "dates",
    "missing",
    "zero",
    "keep",
)


def habits_of(source: Source) -> Habits:
    """The habits of a file that has been read."""
    given = {name: getattr(source, name) for name in _OPTIONS if _is_given(source, name)}
    if "crs" in given and source.locator.latitude_first is None:  # it is for these columns alone
        given["coordinates"] = source.locator.columns
    return source.parser.proven | given | {"separator": source.storage.separator}


def read_alike(source: Source, sample: Source, known: Sequence[Habits]) -> Source:
    """A file with those of the `known` habits that suit it. Its own options come first.

    `sample` is the file itself or, for a folder, one of its parts.
    """
    offered = [
        {name: value for name, value in each.items() if not _is_given(source, name)}
        for each in known
    ]
    options, opened = _opened(sample, offered[0])
    having = (
        each for each in offered if all(map(opened.has, _place_columns(each.get("coordinates"))))
    )
    habits = next(having, None)
    if habits is not None and not _has_own_crs(opened, habits):
        options |= _only(habits, "coordinates", "crs")
    habits = habits or offered[0]
    options |= _only(habits, "dates", "missing", "zero", "keep")
    same_separator = opened.storage.separator == habits.get("separator")
    if same_separator and not opened.parser.contradicts(habits.get("decimal")):
        options |= _only(habits, "decimal")
    shown = [Option(name, getattr(value, "srs", value)) for name, value in options.items()]
    message = "{}: read as for the fit, with" + " {}" * len(shown) + "."
    notify(message, bool(shown), source.label, *shown)
    alike = replace(source, **options)
    if sample is source:  # standard input can be opened only once
        alike.storage = opened.storage
    return alike


def _opened(source: Source, habits: Habits) -> tuple[Habits, Source]:
    """The file in the encoding of the habits, and with their header if it has none; and those."""
    options = _only(habits, "encoding")
    try:
        opened = replace(source, **options)
        opened.storage.first  # noqa: B018
    except GeoKNNError as error:
        options |= _only(habits, "header")
        try:
            opened = replace(source, **options)
            opened.storage.first  # noqa: B018
        except GeoKNNError:
            raise error from None
    return options, opened


def _has_own_crs(source: Source, habits: Habits) -> bool:
    """Whether a file says what its places are in: it stores a CRS, or has degrees and no grid."""
    first = source.storage.first
    if shapes := tables.main_shapes(first):
        return tables.crs_of(first, shapes) is not None
    if "coordinates" in habits or "crs" not in habits or as_crs(habits["crs"]).is_geographic:
        return False
    found = find_coordinates(source.columns, "auto", habits["crs"])
    return found is not None and is_degrees(found[0])


def _only(habits: Habits, *names: str) -> Habits:
    return {name: habits[name] for name in names if name in habits}


def _place_columns(coordinates: Any) -> list[Any]:
    """The columns that `coordinates` names, in any of its forms."""
    if not isinstance(coordinates, str):
        return as_list(coordinates)
    return coordinates.partition(":")[0].split(",")


def _is_given(source: Source, name: str) -> bool:
    return getattr(source, name, None) not in (None, "auto", ())
