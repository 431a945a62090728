"""The file of a saved model: a zip of ``model.json`` and .npy arrays. Nothing in it is run."""

import json
import math
import zipfile
import zlib
from collections.abc import Iterator
from contextlib import contextmanager
from functools import partial
from pathlib import Path

import numpy as np
from numpy.lib import format as npy
from shapely.errors import ShapelyError

from geoknn import __version__
from geoknn.errors import GeoKNNError
from geoknn.io.faults import blamed_on
from geoknn.io.outputs import replacing
from geoknn.io.paths import expanded, starts_with
from geoknn.saving.records import Record, require
from geoknn.saving.values import Encoder, decoded

FORMAT = 1
"""Raised with any change that an earlier release would misread. `read_record` then migrates."""

_CONTENTS = "model.json"
_FOREIGN = "It is not a saved geoknn model. Those are written by --save, or by a model's save."
# We store members unpacked, but a user may zip them again.
_PACKINGS = (zipfile.ZIP_STORED, zipfile.ZIP_DEFLATED)
_MOST_EXPANSION = 50
_SMALL = 1 << 20  # bytes, which may be packed however tightly
_DAMAGE = (ValueError, LookupError, TypeError, AttributeError, ArithmeticError, RuntimeError)
_BROKEN = (zipfile.BadZipFile, zlib.error, EOFError, OSError, ShapelyError)


def write_record(record: Record, path: str | Path) -> None:
    """Write a model's record. The same model always gives the same bytes."""
    encoder = Encoder()
    contents = encoder.encode({"format": FORMAT, "written_by": f"geoknn {__version__}", **record})
    with replacing(path) as draft, zipfile.ZipFile(draft, "w") as archive:
        archive.writestr(zipfile.ZipInfo(_CONTENTS), json.dumps(contents, indent=1))
        for name, array in encoder.arrays.items():
            with archive.open(zipfile.ZipInfo(name), "w", force_zip64=True) as member:
                npy.write_array(member, array, (1, 0), allow_pickle=False)


def read_record(path: str | Path) -> Record:
    """A model's record, from a file of this format or an earlier one."""
    file = expanded(path)
    with refusing_damage(path):
        if not file.is_file():
            raise GeoKNNError("There is no such file.")
        if not starts_with(file, b"PK"):
            raise GeoKNNError(_FOREIGN)
        with zipfile.ZipFile(file) as archive:
            if _CONTENTS not in archive.namelist():
                raise GeoKNNError(_FOREIGN)
            _check_sizes(archive, file.stat().st_size)
            text = _read(archive, _CONTENTS)
            _check_format(json.loads(text))
            unread = set(archive.namelist())
            read_array = partial(_read_array, archive, unread)
            return json.loads(text, object_hook=partial(decoded, read_array=read_array))


@contextmanager
def refusing_damage(path: str | Path) -> Iterator[None]:
    """Take any failure in making sense of a file's contents as damage to it."""
    with blamed_on(str(path), None):
        try:
            yield
        except GeoKNNError:
            raise
        except (*_DAMAGE, *_BROKEN) as error:
            reason = f"{error} is missing" if isinstance(error, KeyError) else str(error)
            message = "It is cut short or damaged ({}). Copy it again, or save the model again."
            raise GeoKNNError(message, reason[:200].rstrip(".")) from error


def _check_format(contents: object) -> None:
    if not (isinstance(contents, dict) and {"format", "kind"} <= contents.keys()):
        raise GeoKNNError(_FOREIGN)
    if type(found := contents["format"]) is not int or found < 1:
        raise GeoKNNError(_FOREIGN)
    if found > FORMAT:
        message = "It is in format {}, which is newer than geoknn {} reads ({}). Upgrade geoknn."
        raise GeoKNNError(message, found, __version__, FORMAT)


def _check_sizes(archive: zipfile.ZipFile, packed: int) -> None:
    members = archive.infolist()
    if any(each.compress_type not in _PACKINGS for each in members):
        raise GeoKNNError("It was packed again by an unusual method. Use the file as it was saved.")
    if (unpacked := sum(each.file_size for each in members)) > _MOST_EXPANSION * packed + _SMALL:
        message = "It has {:,} bytes but would unpack to {:,}, which no saved model does."
        raise GeoKNNError(message, packed, unpacked)


def _read(archive: zipfile.ZipFile, name: str) -> bytes:
    with archive.open(name) as member:
        # With no size, all of it would be unpacked before being cut to what it declares.
        return member.read(archive.getinfo(name).file_size)


def _read_array(archive: zipfile.ZipFile, unread: set[str], name: str) -> np.ndarray:
    unread.remove(name)  # or one array that is named many times could fill the memory
    with archive.open(name) as member:
        require(npy.read_magic(member) == (1, 0), f"the version and the header of {name}")
        shape, _, dtype = npy.read_array_header_1_0(member)
        size = archive.getinfo(name).file_size - member.tell()
        require(math.prod(shape) * dtype.itemsize == size, f"the shape and the size of {name}")
        member.seek(0)
        return npy.read_array(member, allow_pickle=False)
