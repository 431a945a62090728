"""How a file was read, kept so that a later batch is read alike."""

from collections.abc import Sequence
from contextlib import suppress
from dataclasses import replace
from typing import Any

from geoknn.columns import as_list
from geoknn.errors import GeoKNNError, Option, notify
from geoknn.geometry.crs import as_crs
from geoknn.geometry.places import find_coordinates, is_degrees
from geoknn.io import tables
from geoknn.io.reading import Source

Reading = dict[str, Any]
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


def reading_of(source: Source) -> Reading:
    """How a file was read."""
    given = {name: getattr(source, name) for name in _OPTIONS if _is_given(source, name)}
    if "crs" in given and source.locator.latitude_first is None:  # it is for these columns alone
        given["coordinates"] = source.locator.columns
    return source.parser.proven | given | {"separator": source.storage.separator}


def read_alike(source: Source, sample: Source, known: Sequence[Reading]) -> Source:
    """A file with those options of the `known` readings that suit it. Its own come first.

    `sample` is the file itself or, for a folder, one of its parts.
    """
    offered = [
        {name: value for name, value in each.items() if not _is_given(source, name)}
        for each in known
    ]
    options, opened = _opened(sample, offered[0])
    reading = next((each for each in offered if _has_its_places(opened, each)), None)
    if reading is not None and not _has_own_crs(opened, reading):
        options |= _only(reading, "coordinates", "crs")
    reading = reading or offered[0]
    options |= _only(reading, "dates", "missing", "zero", "keep")
    same_separator = opened.storage.separator == reading.get("separator")
    if same_separator and not opened.parser.contradicts(reading.get("decimal")):
        options |= _only(reading, "decimal")
    shown = [Option(name, getattr(value, "srs", value)) for name, value in options.items()]
    shown = [each for each in shown if each != Option("decimal", ".")]  # which goes without saying
    message = "{}: read as for the fit, with" + " {}" * len(shown) + "."
    notify(message, bool(shown), source.label, *shown)
    alike = replace(source, **options)
    if sample is source:  # standard input can be opened only once
        alike.storage = opened.storage
    return alike


def _opened(source: Source, reading: Reading) -> tuple[Reading, Source]:
    """A reading's encoding and, if the file has none, its header; and the file opened with them."""
    options = _only(reading, "encoding")
    try:
        return options, _open_now(source, options)
    except GeoKNNError:
        options |= _only(reading, "header")
        with suppress(GeoKNNError):
            return options, _open_now(source, options)
        raise  # the first error, which is about the file as it is


def _open_now(source: Source, options: Reading) -> Source:
    """The file with these options. A `Source` otherwise finds its faults only on first use."""
    opened = replace(source, **options)
    opened.storage  # noqa: B018
    return opened


def _has_own_crs(source: Source, reading: Reading) -> bool:
    """Whether a file says what its places are in: it stores a CRS, or has degrees and no grid."""
    first = source.storage.first
    if shapes := tables.main_shapes(first):
        return tables.crs_of(first, shapes) is not None
    if "coordinates" in reading or "crs" not in reading or as_crs(reading["crs"]).is_geographic:
        return False
    found = find_coordinates(source.columns, "auto", reading["crs"])
    return found is not None and is_degrees(found[0])


def _only(reading: Reading, *names: str) -> Reading:
    return {name: reading[name] for name in names if name in reading}


def _has_its_places(source: Source, reading: Reading) -> bool:
    """Whether a file has the columns that a reading's `coordinates` names, in any of its forms."""
    coordinates = reading.get("coordinates")
    if isinstance(coordinates, str):
        coordinates = coordinates.partition(":")[0].split(",")
    return all(map(source.has, as_list(coordinates)))


def _is_given(source: Source, name: str) -> bool:
    return getattr(source, name, None) not in (None, "auto", ())
