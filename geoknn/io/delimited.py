"""CSV and TSV files, read and written a block at a time with every cell as text."""

import codecs
import csv
import io
import re
from collections import Counter, deque
from collections.abc import Iterable, Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from functools import partial
from itertools import filterfalse, islice
from pathlib import Path
from typing import Any

import chardet
import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.csv

from geoknn.errors import GeoKNNError
from geoknn.io.dialect.cells import FORMULA, are_plain_numbers, matching, spelled_out
from geoknn.io.dialect.layout import EDGE_ROWS, find_layout
from geoknn.io.faults import parsing
from geoknn.io.paths import starts_with, temporary_copy

_SEPARATORS = "\t;,|"
_ENCODINGS = ["utf-8", "utf-8-sig", "utf-16", "cp1252"]
_MEGABYTE = 1 << 20
_ROWS_PER_TASK = 1 << 15  # that one thread turns into text
_LONGEST_ROW = 256 * _MEGABYTE  # room for a country's outline as WKT
_FOOT_BYTES = 1 << 16


class DelimitedFile:
    """A text table, gzipped or not, whose separator, header and notes have been found."""

    def __init__(
        self, path: Path, label: str, encoding: str | None, header: Sequence[str] | None
    ) -> None:
        self.path = path
        csv.field_size_limit(max(csv.field_size_limit(), _LONGEST_ROW))
        with parsing(LookupError):
            encoding = encoding or self._encoding()
            if codecs.lookup(encoding).name not in ("utf-8", "utf-8-sig"):
                # Arrow would decode on a thread of its own, which aborts Python if alive at exit.
                with self._open_text(encoding) as text:
                    self.path = temporary_copy(codecs.iterencode(text, "utf-8"), owner=self)
        with parsing(csv.Error), self._open_text() as text:
            lines = list(islice(text, EDGE_ROWS))
        if lines and re.match(r'\s*\{\s*("|$)', lines[0]):
            raise GeoKNNError("It is JSON, not CSV. Give it as a file whose name ends in .geojson.")
        # Arrow reads many blocks ahead, so they are small unless rows are long, as polygons are.
        self._block_size = min(_MEGABYTE + 1000 * max(map(len, lines), default=0), _LONGEST_ROW)
        self.separator = max(_SEPARATORS, key=lambda mark: _rows_of_one_width(lines, mark))
        reader = csv.reader(lines, delimiter=self.separator)
        rows = []
        ends = [0]
        for row in reader:
            rows.append(row)
            ends.append(reader.line_num)
        self.layout = find_layout(label, rows, header)
        if len(self.layout.names) == 1 and self.separator == ",":  # as in 12, rue d'Aix
            self.separator = ";"
        self._header_lines = ends[self.layout.start]
        self._has_rows = len(lines) > self._header_lines
        last = rows[self.layout.start :] if len(lines) < EDGE_ROWS else self._last_rows()
        self._notes = last[len(last) - self.layout.footer(last) :]

    def __iter__(self) -> Iterator[pa.Table]:
        width = len(self.layout.names)
        schema = pa.schema([(str(at), pa.string()) for at in range(width)])
        yield self.layout.tidy(schema.empty_table())
        # Notes as wide as the table come as its last rows, so that many are held back.
        withheld = sum(len(row) == width for row in self._notes)
        rows = schema.empty_table()
        for block in self._blocks(schema) if self._has_rows else ():
            # Arrow takes all that follows an unclosed quote for one last cell.
            if len(block) and "\n" in block.columns[-1][-1].as_py():
                self._refuse_broken_line()
            rows = pa.concat_tables([rows, pa.table(block)])
            ready = max(len(rows) - withheld, 0)
            yield self.layout.tidy(rows[:ready])
            rows = rows[ready:]

    def _blocks(self, schema: pa.Schema) -> Iterator[pa.RecordBatch]:
        def skip_filler(row: Any) -> str:
            cells = next(csv.reader([row.text], delimiter=self.separator), [])
            return "skip" if self._is_filler(cells) else "error"

        reading = pyarrow.csv.ReadOptions(
            use_threads=False,
            block_size=self._block_size,
            skip_rows=self._header_lines,
            column_names=schema.names,
        )
        splitting = pyarrow.csv.ParseOptions(
            delimiter=self.separator, newlines_in_values=True, invalid_row_handler=skip_filler
        )
        as_text = pyarrow.csv.ConvertOptions(column_types=schema)
        with parsing(pa.ArrowInvalid):
            try:
                yield from pyarrow.csv.open_csv(self._open(), reading, splitting, as_text)
            except pa.ArrowInvalid:
                self._refuse_broken_line()
                raise

    def _open(self) -> pa.NativeFile:
        gzipped = starts_with(self.path, b"\x1f\x8b")
        return pa.input_stream(str(self.path), compression="gzip" if gzipped else None)

    def _open_text(self, encoding: str = "utf-8-sig") -> io.TextIOWrapper:
        return io.TextIOWrapper(self._open(), encoding, newline="")

    def _encoding(self) -> str:
        with self._open() as stream:
            blocks = iter(partial(stream.read, _MEGABYTE), b"")
            sample = next(filterfalse(bytes.isascii, blocks), b"")  # ASCII tells nothing
        found = chardet.detect(sample, max_bytes=_MEGABYTE, include_encodings=_ENCODINGS)
        return found["encoding"] or "utf-8"

    def _last_rows(self) -> list[list[str]]:
        with parsing(), self._open() as stream:
            if stream.seekable():
                stream.seek(max(stream.size() - _FOOT_BYTES, 0))
            end = b"".join(deque(iter(partial(stream.read, _FOOT_BYTES), b""), maxlen=2))
        lines = io.StringIO(end.decode("utf-8", "replace"), newline="").readlines()[1:]
        # The first line that is taken must not be inside a quoted cell.
        quotes = np.cumsum([line.count('"') for line in reversed(lines[-EDGE_ROWS:])])
        count = 1 + max(np.flatnonzero(quotes % 2 == 0), default=0)
        return list(csv.reader(lines[-count:], delimiter=self.separator))

    def _is_filler(self, cells: list[str]) -> bool:
        return not "".join(cells).strip(" \t\x1a") or cells in self._notes

    def _refuse_broken_line(self) -> None:
        """Name the first line that does not fit the header, which Arrow cannot do."""
        width = len(self.layout.names)
        line = self._header_lines + 1
        with parsing(csv.Error), self._open_text() as text:
            rows = csv.reader(islice(text, line - 1, None), delimiter=self.separator, strict=True)
            try:
                for row in rows:
                    if len(row) != width and not self._is_filler(row):
                        raise GeoKNNError(
                            f"Line {line} has {len(row)} cell(s) where the header has {width}: "
                            f"{self.separator.join(row)[:60]!r}. Correct or remove it."
                        )
                    line = self._header_lines + rows.line_num + 1
            except csv.Error:
                raise GeoKNNError(f"Line {line} has a stray quote. Close or remove it.") from None


def write_delimited(tables: Iterable[pa.Table], stream: Any, separator: str) -> None:
    """Write UTF-8 text, with quotes only on the cells that need them."""
    lines_of = partial(_lines, separator=separator)
    with ThreadPoolExecutor(pa.cpu_count()) as pool:
        for number, table in enumerate(tables):
            if number == 0:
                header = pa.record_batch({name: [name] for name in table.column_names})
                stream.write(lines_of(header))
            for lines in pool.map(lines_of, table.to_batches(_ROWS_PER_TASK)):
                stream.write(lines)


def _lines(block: pa.RecordBatch, separator: str) -> pa.Buffer:
    between, nothing, newline = (pa.scalar(s, pa.large_string()) for s in (separator, "", "\n"))
    columns = [_escaped(spelled_out(cells).fill_null(""), separator) for cells in block.columns]
    columns[-1] = pc.binary_join_element_wise(columns[-1], nothing, newline)
    return _bytes_of(pc.binary_join_element_wise(*columns, between))[0]


def _escaped(text: pa.Array, separator: str) -> pa.Array:
    # Looking at the raw bytes is far quicker than matching each cell, and clears most columns.
    buffer, starts = _bytes_of(text)
    content = buffer.to_pybytes()
    initials = np.frombuffer(content + b"\0", np.uint8)[starts].tobytes()
    if any(sign in initials for sign in b"=+-@ \t\r\n"):
        formulas = matching(text, f"^{FORMULA}")
        if formulas.any():
            formulas = formulas & ~are_plain_numbers(text)
            text = pc.if_else(formulas, pc.utf8_replace_slice(text, 0, 0, "'"), text)
    if any(sign in content for sign in f'{separator}"\r\n'.encode()):
        doubled = pc.replace_substring(text, '"', '""')
        text = pc.replace_substring_regex(doubled, f'(?s)^.*[{separator}"\r\n].*$', r'"\0"')
    return text


def _bytes_of(text: pa.Array) -> tuple[pa.Buffer, np.ndarray]:
    """The cells' bytes end to end, and where each starts."""
    _, offsets, content = text.buffers()
    edges = np.frombuffer(offsets, np.int64, len(text) + 1, 8 * text.offset)
    return content[edges[0] : edges[-1]], edges[:-1] - edges[0]


def _rows_of_one_width(lines: list[str], separator: str) -> int:
    """How much of the text a separator turns into a table.

    Unlike csv.Sniffer, this is not defeated by a title, a footnote or one faulty line.
    """
    widths = Counter(len(row) for row in csv.reader(lines, delimiter=separator))
    return max((rows for width, rows in widths.items() if width > 1), default=0)
