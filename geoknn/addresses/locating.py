"""Giving addresses their places, from a register."""

from collections.abc import Hashable
from pathlib import Path
from typing import Any

import geopandas as gpd
import numpy as np
import pandas as pd

from geoknn.addresses.columns import locality_columns
from geoknn.addresses.matching import match_addresses
from geoknn.addresses.words import Words, default_words
from geoknn.errors import notices_once
from geoknn.geometry.crs import WGS84
from geoknn.geometry.places import lonlat
from geoknn.io import tables
from geoknn.io.frames import taking_frames
from geoknn.io.geometry import points_at
from geoknn.io.keys import (
    On,
    Pairs,
    key_pairs,
    sides,
    source_pairs,
)
from geoknn.io.reading import Source


@notices_once()
@taking_frames
def locate(
    addresses: pd.DataFrame,
    register: pd.DataFrame,
    on: On,
    *,
    words: str | Path | pd.DataFrame | None = None,
) -> gpd.GeoDataFrame:
    """Give addresses, as people type them, their places in a register.

    A line may hold a number, a suffix, a range, a unit, a postcode and a town, with French or
    English abbreviations and slips of spelling. No address is given another street or town for
    want of a better one. Other keys, such as postcodes alone, must be equal.

    Parameters
    ----------
    addresses : DataFrame
        The addresses to place.
    register : GeoDataFrame or DataFrame
        Known addresses, with their geometry or coordinate columns.
    on : str or dict
        ``"ADDRESS_COLUMN=REGISTER_COLUMN,..."``. Several columns joined by ``+`` match one, as in
        ``"street=number+name"``. Columns with the usual names for a postcode, a town and a state
        are used without being listed.
    words : path or DataFrame, optional
        More abbreviations, in the columns `word`, `kind` and `abbreviations`.

    Returns
    -------
    GeoDataFrame
        `addresses` with `longitude`, `latitude`, `match`, `matched_address` and `geometry`, in
        WGS84. The match is "exact", "corrected", "nearest_number", "street" or "none".

    Examples
    --------
    >>> register = pd.DataFrame({"n": [8], "name": ["Rue d'Aix"], "lon": [2.37], "lat": [48.87]})
    >>> typed = pd.DataFrame({"street": ["8, R. D AIX, apt 4"]})
    >>> locate(typed, register, "street=n+name")[["latitude", "match", "matched_address"]]
       latitude  match matched_address
    0     48.87  exact     8 Rue d'Aix
    """
    pairs = key_pairs(addresses.columns, register.columns, on)
    places = np.column_stack(lonlat(register))
    found = match_addresses(
        addresses, addresses.columns, register, places, pairs, _vocabulary(words)
    )
    shapes = points_at(found.longitude.to_numpy(), found.latitude.to_numpy(), WGS84)
    located = addresses.assign(**{name: column.array for name, column in found.items()})
    return gpd.GeoDataFrame(located, geometry=shapes.set_axis(addresses.index))


@notices_once()
def locate_sources(
    files: list[Source], register: Source, on: On, words: str | None = None
) -> list[Source]:
    """`locate` for a command: each file's addresses as stored, with the new columns."""
    vocabulary = _vocabulary(words)
    for source in (*files, register):
        source.require_rows()
    all_pairs = [source_pairs(addresses, register, on) for addresses in files]
    register.require_places()
    # A national register is large, so only the columns in use are kept.
    wanted = _as_text(register, sides(all_pairs[0])[1])
    batches = [(frame[list(wanted)], lonlat(frame)) for _, frame in register.batches(wanted, True)]
    known = pd.concat([keys for keys, _ in batches], ignore_index=True)
    places = np.concatenate([np.column_stack(places) for _, places in batches])
    del batches

    def located(addresses: Source, pairs: Pairs) -> Source:
        stored = addresses.storage.whole()
        typed = addresses.places_in(stored, 0, _as_text(addresses, sides(pairs)[0]), located=False)
        with addresses.explained():
            found = match_addresses(typed, addresses.columns, known, places, pairs, vocabulary)
        new = tables.from_frame(found)
        for name in new.column_names:
            stored = stored.append_column(name, new[name])
        return addresses.holding(stored, coordinates=("longitude", "latitude"))

    return list(map(located, files, all_pairs, strict=True))


def _as_text(source: Source, keys: list[str]) -> dict[Hashable, Any]:
    """The columns of a file that locating reads."""
    return dict.fromkeys([*keys, *locality_columns(source.columns)], "str")


def _vocabulary(words: str | Path | pd.DataFrame | None) -> Words:
    if words is None:
        return default_words()
    if isinstance(words, pd.DataFrame):
        return default_words().extended(words)
    source = Source(words)
    with source.explained():
        return default_words().extended(source.table(places=False))
