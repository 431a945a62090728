"""One input file's rows as stored, in batches of one size whatever the format."""

import copy
import sys
from collections.abc import Iterable, Iterator, Sequence
from difflib import get_close_matches
from pathlib import Path

import pyarrow as pa

from geoknn.errors import GeoKNNError
from geoknn.io import tables
from geoknn.io.archives import table_in, unpacked
from geoknn.io.delimited import DelimitedFile
from geoknn.io.faults import parsing
from geoknn.io.layers import read_layer
from geoknn.io.parquet import ParquetParts
from geoknn.io.paths import (
    STANDARD_STREAM,
    expanded,
    extension,
    is_folder,
    is_parquet,
    starts_with,
    temporary_copy,
)
from geoknn.io.workbooks import WORKBOOK_EXTENSIONS, read_workbook

BATCH_ROWS = 1 << 18  # enough to keep every core busy, in some tens of megabytes
_TEXT = ("", ".csv", ".tsv", ".tab", ".txt", ".dat")


class Storage:
    """A file that has been opened and its first batch read. Nothing is read twice without need."""

    def __init__(
        self,
        path: str | Path,
        label: str,
        layer: str | None,
        encoding: str | None,
        header: Sequence[str] | None,
        folder: Path | None,
    ) -> None:
        """`folder` is that of which a Parquet file is one part."""
        self.separator: str | None = None
        self.has_types = False
        self.from_folder_names: list[str] = []
        self._whole: pa.Table | None = None
        self._row_count: int | None = None
        kind = extension(path)
        with parsing():
            file = self._local_file(path)
        if kind == ".zip" and (member := table_in(file, layer)):
            file = unpacked(file, member, owner=self)
            kind = extension(member.name)
            layer = None if layer in (str(member), member.name, member.stem) else layer
        if kind == ".parquet" or is_parquet(file) or is_folder(file):
            self.has_types = True
            parts = ParquetParts(file, folder)
            self._row_count = parts.row_count
            self._blocks = parts.__iter__
            self.from_folder_names = parts.from_folder_names
        elif _is_delimited(file, kind):
            text = DelimitedFile(file, label, encoding, header)
            self.separator = text.separator
            self._blocks = text.__iter__
        elif kind in WORKBOOK_EXTENSIONS:
            self._whole = read_workbook(file, label, layer, header)
        elif kind == ".numbers":
            raise GeoKNNError("This kind of workbook is not read. Save it as .xlsx or CSV.")
        else:
            self.has_types = True
            self._whole = read_layer(file, layer, encoding)
        self._unread: Iterator[pa.Table] | None = self._from_start()
        self.first = next(self._unread)
        tables.check_names(self.first.column_names)
        if len(self.first) < BATCH_ROWS:
            self._whole = self.first

    @property
    def row_count(self) -> int | None:
        """The number of rows, if that is known without reading on."""
        return self._row_count if self._whole is None else len(self._whole)

    def batches(self) -> Iterator[pa.Table]:
        """All rows, in at least one batch."""
        unread = self._unread
        self._unread = None
        if unread is None or self._whole is not None:
            yield from self._from_start()
        else:
            yield self.first
            yield from unread

    def whole(self) -> pa.Table:
        """All rows, which are then kept in memory."""
        if self._whole is None:
            self._whole = tables.concat(self.batches())
        return self._whole

    def holding(self, table: pa.Table) -> Storage:
        """The same kind of file, with these rows."""
        other = copy.copy(self)
        other._whole = table
        other.first = table[:BATCH_ROWS]
        return other

    def _local_file(self, path: str | Path) -> Path:
        """A file that can be read more than once, which a pipe cannot."""
        if str(path) == STANDARD_STREAM:
            return temporary_copy(sys.stdin.buffer, owner=self)
        file = _existing(path)
        if not file.is_fifo():
            return file
        with file.open("rb") as pipe:
            return temporary_copy(pipe, owner=self)

    def _from_start(self) -> Iterator[pa.Table]:
        return _in_batches(self._blocks() if self._whole is None else [self._whole])


def _is_delimited(file: Path, kind: str) -> bool:
    is_mapinfo = starts_with(file, b"!table")  # whose extension is also .tab
    return kind.removesuffix(".gz") in _TEXT and file.is_file() and not is_mapinfo


def _existing(path: str | Path) -> Path:
    file = expanded(path).absolute()
    if not file.exists():
        close = get_close_matches(file.name, [other.name for other in file.parent.glob("*")], n=1)
        hint = f"Did you mean {close[0]!r}?" if close else "Check the path."
        raise GeoKNNError(f"There is no such file. {hint}")
    return file


def _in_batches(blocks: Iterable[pa.Table]) -> Iterator[pa.Table]:
    pending: list[pa.Table] = []
    started = False
    for block in blocks:
        pending.append(block)
        while sum(map(len, pending)) >= BATCH_ROWS:
            rows = tables.concat(pending)
            pending = [rows[BATCH_ROWS:]]
            started = True
            yield rows[:BATCH_ROWS]
    if not started or any(len(block) for block in pending):
        yield tables.concat(pending)
