"""The files that a command reads, each with its own options."""

from argparse import Namespace
from collections.abc import Iterator
from contextlib import suppress
from typing import Any

from geoknn.cli.flags import used
from geoknn.cli.parser import LISTED_IN_READING, OTHER_FILES, READING, given
from geoknn.cli.values import names
from geoknn.errors import GeoKNNError, withheld_notices
from geoknn.io import tables
from geoknn.io.paths import STANDARD_STREAM
from geoknn.io.reading import Source


def reading_options(args: Namespace, role: str | None) -> dict[str, Any]:
    """The keywords of `Source` that were given for one file. The main file has no `role`."""
    flags = {f"{role}_{name}" if role else name: name for name in READING}
    if (args.command, role) == ("apply", "at"):  # its main file is a model, which needs none
        flags = {name: name for name in READING} | flags
    options = {flags[name]: value for name, value in given(args, *flags).items()}
    if options.get("coordinates", "").casefold() == "none":
        options["coordinates"] = None
    return {n: tuple(names(v)) if n in LISTED_IN_READING else v for n, v in options.items()}


def input_paths(args: Namespace) -> list[tuple[str, str | None]]:
    """Every file that is read, with its role."""
    paths: list[tuple[str, str | None]] = [(args.file, None)] if used(args, "file") else []
    for role in used(args, *OTHER_FILES, "words", "locate_words"):
        named = getattr(args, role)
        paths += [(path, role) for path in (named if isinstance(named, list) else [named])]
    return paths


def crs_of_inputs(args: Namespace) -> Iterator[Any]:
    """The CRS of each input that has one or was given one."""
    for path, role in input_paths(args):
        crs = None
        with suppress(GeoKNNError), withheld_notices():
            source = Source(path, **reading_options(args, role))
            crs = source.crs
            if (
                not crs
                and path != STANDARD_STREAM
                and (name := tables.main_shapes(source.storage.first))
            ):
                crs = tables.crs_of(source.storage.first, name)
        yield crs
