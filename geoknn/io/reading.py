"""Reading a file into a typed table."""

from collections.abc import Callable, Collection, Hashable, Iterable, Iterator, Mapping, Sequence
from contextlib import AbstractContextManager
from dataclasses import KW_ONLY, dataclass, replace
from functools import cached_property, partial
from pathlib import Path
from typing import Any

import geopandas as gpd
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc

from geoknn.columns import find_column, has_column, unused_name
from geoknn.errors import GeoKNNError, Option, notices_once, sample_of, withheld_notices
from geoknn.geometry.crs import as_crs
from geoknn.geometry.places import EXAMPLE_COORDINATES, Coordinates
from geoknn.io import tables
from geoknn.io.dialect.cells import FORMULA, as_text
from geoknn.io.dialect.options import Dialect, Marks, as_marks
from geoknn.io.dialect.parser import ColumnParser
from geoknn.io.faults import blamed_on
from geoknn.io.geometry import Locator, find_place_columns, points_at, refuse_unordered_pairs
from geoknn.io.paths import STANDARD_STREAM, extension
from geoknn.io.storage import Storage
from geoknn.io.workbooks import WORKBOOK_EXTENSIONS

_HEAD_ROWS = 2_000  # enough to show how a file writes its numbers


@notices_once()
def read(
    path: str | Path,
    *,
    coordinates: Coordinates = "auto",
    crs: Any = None,
    layer: str | None = None,
    encoding: str | None = None,
    header: Sequence[str] | None = None,
    decimal: str | None = None,
    dates: str | None = None,
    missing: Marks = (),
    zero: Marks = (),
    keep: Marks = (),
) -> pd.DataFrame:
    """Read a CSV file, a workbook, Parquet, or a spatial file, as it was saved.

    Numbers, booleans and dates get their types; codes such as 01001 stay text.

    Parameters
    ----------
    path : str or Path
        The file. ``"-"`` reads CSV from standard input.
    coordinates : "auto", (str, str), str or None, default "auto"
        The east and north columns; or one of WKT or WKB; or one with both coordinates, as in
        ``"Location:lat,lon"``. "auto" finds them, and None makes no places from columns.
    crs : pyproj.CRS or its input, optional
        The CRS of the places, which overrides the file's. WGS84 if neither gives one.
    layer : str, optional
        The layer of a GeoPackage, the file in a zip, or the sheet of a workbook.
    encoding : str, optional
        Needed only for text that is not UTF-8, UTF-16 or Windows-1252, and for a shapefile that
        is not UTF-8 and does not say what it is.
    header : list of str, optional
        The columns' names, for a file that has no header.
    decimal : {".", ","}, optional
        Needed only where nothing tells whether ``1,234`` is about one or about a thousand.
    dates : {"dmy", "mdy"}, optional
        Needed only where nothing tells whether the day or the month comes first.
    missing, zero : str, number or list of them, optional
        More marks that stand for a missing value, and those that stand for 0, such as ``"-"``.
    keep : number or list of them, optional
        Numbers such as 9999 that are real, though they look like codes for a missing value.

    Returns
    -------
    GeoDataFrame or DataFrame
        A GeoDataFrame if the file has geometry, WKT or coordinate columns.

    Examples
    --------
    >>> from tempfile import mkdtemp
    >>> file = Path(mkdtemp()) / "towns.csv"
    >>> _ = file.write_text("code;lon;lat;income\\n01001;4,93;46,15;25 820 €\\n", "cp1252")
    >>> read(file)
        code   lon    lat  income            geometry
    0  01001  4.93  46.15   25820  POINT (4.93 46.15)
    """
    source = Source(
        path,
        coordinates=coordinates,
        crs=crs,
        layer=layer,
        encoding=encoding,
        header=header,
        decimal=decimal,
        dates=dates,
        missing=missing,
        zero=zero,
        keep=keep,
    )
    stored = source.storage.first
    typed = source.storage.has_types
    untyped = [
        name
        for name in source.columns
        if name not in source.locator.columns and not (typed and tables.is_text(stored[name]))
    ]
    return source.table(attributes=untyped, places=bool(source.locator.columns), strict=False)


@dataclass
class Source:
    """An input file with the options of `read`. It is opened on first use.

    Its `role`, such as ``"at"``, lets a command name the right flag in an error: ``--at-crs``.
    """

    path: str | Path
    _: KW_ONLY
    coordinates: Coordinates | str = "auto"
    crs: Any = None
    layer: str | None = None
    encoding: str | None = None
    header: Sequence[str] | None = None
    decimal: str | None = None
    dates: str | None = None
    missing: Marks = ()
    zero: Marks = ()
    keep: Marks = ()
    role: str | None = None
    folder: Path | None = None  # of which this Parquet file is one part

    def __post_init__(self) -> None:
        self.label = "standard input" if str(self.path) == STANDARD_STREAM else str(self.path)
        with self.explained():
            self.crs = None if self.crs is None else as_crs(self.crs)
            marks = map(as_marks, (self.missing, self.zero, self.keep))
            self.dialect = Dialect(self.decimal, self.dates, *marks)

    @cached_property
    def storage(self) -> Storage:
        """The rows as stored."""
        with self.explained():
            return Storage(
                self.path, self.label, self.layer, self.encoding, self.header, self.folder
            )

    @cached_property
    def parser(self) -> ColumnParser:
        """How the file writes numbers."""
        head = self.storage.first[:_HEAD_ROWS]
        return ColumnParser(self.label, head, self.dialect, self.storage.separator)

    @cached_property
    def locator(self) -> Locator:
        """Where the file keeps its places."""
        with self.explained():
            columns = find_place_columns(self.parser.head, self.coordinates, self.crs)
        return Locator(*columns, self.crs, self.parser)

    @property
    def columns(self) -> list[str]:
        """The names of the columns, as typed."""
        return self.storage.first.column_names

    def explained(self) -> AbstractContextManager[None]:
        """Make the errors raised inside name this file."""
        return blamed_on(self.label, self.role)

    def has(self, name: Hashable) -> bool:
        """Whether there is such a column, whatever its case and spacing."""
        return has_column(self, name)

    def find(self, name: Hashable) -> str:
        """The column meant by a name."""
        with self.explained():
            return find_column(self.columns, name)

    def numbers(self, name: str, are_counts: bool = False) -> pd.Series:
        """A whole column that must hold numbers."""
        parse = partial(self.parser.numbers, are_counts=are_counts)
        return self._series(name, lambda *column: pa.array(parse(*column)))

    def column(self, name: str, strict: bool = True) -> pd.Series:
        """A whole column as the type that its cells have. See `ColumnParser.guess` for `strict`."""
        return self._series(name, partial(self.parser.guess, strict=strict))

    def labels(self, name: str) -> pd.Series:
        """A whole column of labels, each of which will be written back as it was typed."""
        return self._series(name, partial(self.parser.labels, is_typed=self.storage.has_types))

    @notices_once()
    def table(
        self,
        numbers: Iterable[str] = (),
        attributes: Iterable[str] = (),
        *,
        totals: Collection[str] = (),
        places: bool = True,
        strict: bool = True,
    ) -> pd.DataFrame:
        """The whole file: a GeoDataFrame, or with ``places=False`` a DataFrame.

        Columns in `numbers` must hold numbers, and those in `attributes` get the type that
        their cells have. Other columns are not parsed, so nothing in them can stop a command.
        `totals` are those of the `numbers` that count something.
        """
        parsed = [self.column(name, strict) for name in attributes]
        parsed += [self.numbers(name, name in totals) for name in numbers]
        if places:
            self.require_places()
        with self.explained():
            return self._assemble({column.name: column for column in parsed}, with_places=places)

    @notices_once()
    def places(self, attributes: Mapping[Hashable, Any] | None = None) -> pd.DataFrame:
        """The whole file as `places_in` gives it: quicker than `table` for a support."""
        with self.explained():
            self.require_places()
            return self.places_in(self.storage.whole(), 0, attributes, located=True)

    def places_in(
        self, batch: pa.Table, start: int, attributes: Mapping[Hashable, Any] | None, located: bool
    ) -> pd.DataFrame:
        """A batch's places, and its `attributes` under the names and dtypes that they map.

        The index is the rows' position in the file.
        """
        rows = pd.RangeIndex(len(batch))
        frame = self.locator.frame(batch, start) if located else pd.DataFrame(index=rows)
        for name, dtype in dict({} if attributes is None else attributes).items():
            column = find_column(self.columns, name)
            cells = self.parser.like(dtype, column, batch[column], start)
            frame[name] = tables.to_series(self._unescaped(cells))
        return frame.set_axis(rows + start)

    def batches(
        self, attributes: Mapping[Hashable, Any], located: bool
    ) -> Iterator[tuple[pa.Table, pd.DataFrame]]:
        """Each batch as stored, and as `places_in` gives it."""
        start = 0
        with self.explained():
            for batch in self.storage.batches():
                yield batch, self.places_in(batch, start, attributes, located)
                start += len(batch)

    def holding(self, table: pa.Table, coordinates: Coordinates) -> Source:
        """This file as if it held another table, with WGS84 places in its `coordinates`."""
        other = replace(self, coordinates=coordinates, crs=None)
        other.storage = self.storage.holding(table)
        return other

    def require_columns(self, attributes: Mapping[Hashable, Any]) -> None:
        """Refuse a file whose first rows do not give these columns with these dtypes."""
        trial = replace(self.parser)  # with its own tally, so that no notice is used up
        with self.explained(), withheld_notices():
            for name, dtype in attributes.items():
                trial.like(dtype, self.find(name), trial.head[self.find(name)], 0)

    def require_rows(self) -> None:
        """Refuse a file that has only a header."""
        with self.explained():
            if not len(self.storage.first):
                raise GeoKNNError("It has a header but no rows.")

    def require_places(self, may_do_without: bool = False) -> None:
        """Refuse a file that does not say where its rows are, naming any way to do without."""
        if self.locator.columns:
            return
        if self.coordinates is not None:
            with self.explained():
                refuse_unordered_pairs(self.parser.head)
        message = "No geometry or coordinates among the columns {}.\nName them, as in {}."
        parts = [sample_of(self.columns), EXAMPLE_COORDINATES]
        if extension(self.path) in WORKBOOK_EXTENSIONS:
            message += " For another sheet, set {}."
            parts.append(Option("layer", "NAME"))
        if may_do_without:
            message += " To go by the attributes alone, set {}."
            parts.append(Option("coordinates", None))
        if self.role in ("at", None):
            message += " For street addresses, add {} {}"
            parts += [Option("locate", "REGISTER"), Option("locate_on", "COLUMN=COLUMN,...")]
        with self.explained():
            raise GeoKNNError(message, *parts)

    def _series(self, name: str, parse: Callable[[str, Any], Any]) -> pd.Series:
        name = self.find(name)
        with self.explained():
            cells = parse(name, self.storage.whole()[name])
            return tables.to_series(self._unescaped(cells)).rename(name.strip())

    def _assemble(self, parsed: Mapping[Hashable, pd.Series], with_places: bool) -> pd.DataFrame:
        """The whole file as a frame, with the `parsed` columns in place of the stored ones."""
        stored = self.storage.whole()
        named = self.locator.columns if with_places else ()
        columns = {}
        geometries = tables.shape_columns(stored)
        for name in self.columns:
            if name in geometries:
                columns[name] = None if name in named else tables.shapes_of(stored, name)
            elif name.strip() in parsed:
                columns[name] = parsed[name.strip()]
            else:
                columns[name] = tables.to_series(self._unescaped(stored[name]))
        if named and self.locator.has_coordinates:
            east, north, crs = self.locator.coordinates(stored, 0)
            if len(named) == 2:
                columns |= {named[0]: east, named[1]: north}
            shapes = points_at(east, north, crs)
        elif named:
            shapes = self.locator.shapes(stored, 0)
        frame = pd.DataFrame(columns, range(len(stored)), copy=False).rename(columns=str.strip)
        if not named:
            return frame
        replaced = named[0] in ("geometry", *geometries)
        name = named[0] if replaced else unused_name("geometry", frame.columns)
        return gpd.GeoDataFrame(frame.assign(**{name: shapes}), geometry=name)

    def _unescaped(self, cells: Any) -> Any:
        """Text without the spaces around it, or the apostrophe that keeps it from running."""
        if self.storage.has_types or not tables.is_text(cells):
            return cells
        text = as_text(cells)
        if pc.any(pc.starts_with(text, "'")).as_py():
            return pc.replace_substring_regex(text, f"^'({FORMULA})", r"\1")
        return text
