"""Joining tables of figures to boundaries."""

from collections.abc import Collection, Sequence

import geopandas as gpd
import numpy as np
import pandas as pd

from geoknn.arrays import Integers
from geoknn.columns import find_column, folded, unused_name
from geoknn.errors import GeoKNNError, notices_once, notify, sample_of
from geoknn.geometry.parts import distant_parts, merged_parts
from geoknn.geometry.polygons import is_polygon
from geoknn.io.dialect.cells import matching
from geoknn.io.frames import taking_frames
from geoknn.io.keys import (
    On,
    Pairs,
    key_columns,
    key_pairs,
    key_text,
    match_keys,
    refuse_unmatched,
    shown,
    sides,
    source_pairs,
)
from geoknn.io.reading import Source


@notices_once()
@taking_frames
def join(areas: pd.DataFrame, table: pd.DataFrame, on: On) -> pd.DataFrame:
    """Add a table's columns to areas, keeping every area and their order.

    Keys match as typed, or else without case, accents, punctuation, spacing and leading zeros.
    A column that both have keeps the areas' values, and the table's get the suffix ``_table``.
    Polygons that share a key are the parts of one area, and become one row. Those that lie
    far apart may be namesakes, and are an error.

    Parameters
    ----------
    areas : DataFrame or GeoDataFrame
        The boundaries.
    table : DataFrame or GeoDataFrame
        The figures, with at most one row for each area.
    on : str or dict
        ``"AREA_COLUMN=TABLE_COLUMN"``, several separated by commas, or a dict of them. Columns
        joined by ``+`` make one code, as in ``"GEOID=state+county"``.

    Returns
    -------
    DataFrame or GeoDataFrame
        `areas` with the new columns, which are empty for an area with no match.

    Examples
    --------
    >>> areas = pd.DataFrame({"code": ["01001", "2A004"]})
    >>> join(areas, pd.DataFrame({"id": ["2a004", 1001], "income": [21, 26]}), "code=id")
        code  income
    0  01001      26
    1  2A004      21
    """
    pairs = key_pairs(areas.columns, table.columns, on)
    joined, rows = _joined(areas, table, pairs)
    are_polygons = isinstance(joined, gpd.GeoDataFrame) and is_polygon(joined.geometry).any()
    if not are_polygons:
        return joined
    _refuse_namesakes(areas, rows, sides(pairs)[0])
    return merged_parts(joined, rows)


def join_sources(
    areas: Source,
    tables: Sequence[tuple[Source, On]],
    numbers: Sequence[str],
    attributes: Sequence[str] = (),
    totals: Collection[str] = (),
) -> pd.DataFrame:
    """`join` for a command: `Source.table`, with each column parsed in the file that has it.

    `totals` are those of the `numbers` that add up, such as a population.
    """
    sources = [areas, *(table for table, _ in tables)]
    known = list(dict.fromkeys(name for source in sources for name in source.columns))
    for name in [*numbers, *attributes]:
        if len(holders := [source.label for source in sources if source.has(name)]) > 1:
            raise GeoKNNError(
                f"Both {holders[0]} and {holders[1]} have a column {name!r}. Rename one."
            )
        with sources[-1].explained():
            find_column(known, name)

    def parsed(source: Source) -> pd.DataFrame:
        own = (list(filter(source.has, names)) for names in (numbers, attributes))
        return source.table(*own, totals=totals, places=source is areas)

    joined = parsed(areas)
    matches = []
    keys = []
    for table, on in tables:
        table.require_rows()
        pairs = source_pairs(areas, table, on)
        figures = parsed(table)
        with table.explained():
            joined, rows = _joined(joined, figures, pairs, skip_shared=True)
        if any(map(table.has, numbers)):
            matches.append(rows)
            keys += sides(pairs)[0]
    if not matches:
        return joined
    area = np.unique(matches, axis=1, return_inverse=True)[1]
    area[(np.array(matches) < 0).all(axis=0)] = -1
    needed = [find_column(joined.columns, name) for name in numbers]
    summed = [find_column(joined.columns, name) for name in totals if areas.has(name)]
    with areas.explained():
        _refuse_namesakes(joined, area, keys)
        return merged_parts(joined, area, summed, needed)


def _refuse_namesakes(areas: pd.DataFrame, area: Integers, names: list[str]) -> None:
    """Refuse distant rows that share a key, unless it is a code and all their text agrees."""
    distant = distant_parts(areas, area)
    if not distant.any():
        return
    keys = key_columns(areas, list(dict.fromkeys(names)))
    is_code = np.all([matching(key_text(cells), r"\d") for _, cells in keys.items()], axis=0)
    texts = areas.select_dtypes(["object", "string"]).astype(str).groupby(area)
    agrees = texts.transform("nunique").le(1).all(axis=1).to_numpy()
    if (doubtful := distant & ~(is_code & agrees)).any():
        raise GeoKNNError(
            f"The key is ambiguous: areas that lie far apart share {shown(keys[doubtful])} in "
            f"{sample_of(keys)}. Join on a code or on more columns; or, if they are one area, "
            "dissolve them into one row."
        )


def _joined(
    areas: pd.DataFrame, table: pd.DataFrame, pairs: Pairs, skip_shared: bool = False
) -> tuple[pd.DataFrame, Integers]:
    """The areas with the table's columns, and the table's row for each."""
    names = sides(pairs)
    left = key_columns(areas, names[0])
    right = key_columns(table, names[1])
    rows, several = match_keys(left, right)
    refuse_unmatched(rows, left, right)
    if several.any():
        raise GeoKNNError(
            f"The table has more than one row for {shown(left[several])} in {sample_of(right)}. "
            "Keep one row for each area, or join on more columns."
        )
    message = "{count} of {:,} areas have no row in the table, and so no figures: {}."
    notify(message, (rows < 0).sum(), len(areas), shown(left[rows < 0]))
    figures = table.drop(columns=names[1], errors="ignore").select_dtypes(exclude="geometry")
    figures = pd.DataFrame(figures).reset_index(drop=True).reindex(rows).set_axis(areas.index)
    joined = areas.copy()
    for name, values in figures.items():
        if folded(name) in map(folded, areas.columns):
            if skip_shared:
                continue
            name = unused_name(f"{folded(name)}_table", [*joined.columns, *figures.columns])
            notify(f"Both files have a column {values.name!r}. The table's is now {name!r}.")
        joined[name] = values
    return joined, rows
