"""Saying which file is at fault, and only when one is."""

from collections.abc import Iterator
from contextlib import contextmanager

from geoknn.errors import GeoKNNError, Option


@contextmanager
def blamed_on(file: str, role: str | None) -> Iterator[None]:
    """Attach a file, and what a command has it for, to the errors about input raised inside."""
    try:
        yield
    except GeoKNNError as error:
        if error.file is None:
            error.file = file
            error.role = role
        raise


@contextmanager
def parsing(*failures: type[Exception]) -> Iterator[None]:
    """Blame the file for these failures of a library that is parsing it, and for nothing else.

    Keep the block to that library's calls, so that a bug of ours is not taken for a broken file.
    """
    of_the_file: tuple[type[Exception], ...] = (OSError, *failures)
    try:
        yield
    except GeoKNNError, MemoryError, Warning:
        raise
    except UnicodeError as error:
        remedy = Option("encoding", "cp1252")
        raise GeoKNNError(
            "Its text is not in the encoding that was tried. Name its own, as in {}.", remedy
        ) from error
    except of_the_file as error:
        if "SHAPE_RESTORE_SHX" in str(error):  # GDAL's advice, which would not bring back the rest
            raise GeoKNNError(
                "A shapefile is several files of one name, and its .shx is missing. Put the .shx, "
                "the .dbf (its columns) and the .prj (its CRS) beside the .shp."
            ) from error
        first_sentence = str(error).partition("\n")[0].partition(".;")[0]
        reason = first_sentence[:200].rstrip(".")
        raise GeoKNNError(f"It could not be read ({reason}). Check the file.") from error
