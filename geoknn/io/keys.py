"""Matching the keys of two tables, however each publisher writes them."""

from collections.abc import Collection, Iterator, Mapping
from itertools import product

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc

from geoknn.arrays import Flags, Floats, Integers
from geoknn.columns import find_column, folded
from geoknn.errors import GeoKNNError, sample_of
from geoknn.io.dialect.cells import matching
from geoknn.io.reading import Source

type On = str | Mapping[str, str]
"""Columns to match, as ``"A=B,C=D"`` or ``{"A": "B", "C": "D"}``. ``"A"`` means ``"A=A"``."""

type Pairs = list[tuple[list[str], list[str]]]
"""Columns of one table, and those of the other that they match."""

_CODE_AND_NAME = r"^(\S*\d[^\s:]*)(?:\s*:|\s).*\pL.*$|^.*\pL.*[(\[](\S*\d\S*)[)\]]$"
_MOST_LOST_ZEROS = 4  # that every cell of a part of a code may lack
_SAMPLE = 200
_LETTERED_POSTCODE = r"^\pL\w{1,3} ?\d\pL\w$"


def key_pairs(left: Collection[str], right: Collection[str], on: On) -> Pairs:
    """The columns that `on` names in two tables."""
    return list(zip(_named(left, on, 0), _named(right, on, -1), strict=True))


def source_pairs(left: Source, right: Source, on: On) -> Pairs:
    """`key_pairs` for two files, with an error that names the one which lacks a column."""
    for source, side in ((left, 0), (right, -1)):
        with source.explained():
            _named(source.columns, on, side)
    return key_pairs(left.columns, right.columns, on)


def sides(pairs: Pairs) -> tuple[list[str], list[str]]:
    """All the columns on the left, and all those on the right."""
    return [n for names, _ in pairs for n in names], [n for _, names in pairs for n in names]


def key_columns(table: pd.DataFrame, names: list[str]) -> pd.DataFrame:
    """A table's keys. One may be a part of a column such as Eurostat's ``freq,unit,geo``."""
    parts = {
        part: key_text(table[name]).to_pandas().str.split(",").str[at].set_axis(table.index)
        for part, (name, at) in _parts(table.columns).items()
        if part in names
    }
    own = {name.strip() if isinstance(name, str) else name: name for name in table.columns}
    found = (parts[n] if n in parts else table[n if n in table else own[n.strip()]] for n in names)
    return pd.concat(found, axis=1, keys=names)


def key_text(values: pd.Series) -> pa.Array:
    """A column as text, with "" where it is missing."""
    text = values.astype("string[pyarrow]").fillna("").str.strip()
    if values.dtype.kind == "f":  # codes that a missing value has turned into floats
        text = text.str.removesuffix(".0")
    return pa.chunked_array(pa.array(text)).cast(pa.string()).combine_chunks()


def key_codes(left: pd.DataFrame, right: pd.DataFrame) -> tuple[Integers, Integers]:
    """A number for each row's keys, from 1, that is the same on both sides; 0 for no keys."""
    if not left.shape[1]:
        return np.zeros(len(left), np.int32), np.zeros(len(right), np.int32)
    both = pa.concat_arrays([_typed(left), _typed(right)]).dictionary_encode()
    loose = _loosened(both.dictionary)
    codes = np.where(pc.equal(loose, ""), 0, np.asarray(loose.dictionary_encode().indices) + 1)
    return codes[both.indices[: len(left)]], codes[both.indices[len(left) :]]


def match_keys(
    left: pd.DataFrame, right: pd.DataFrame, places: Floats | None = None, tolerance: float = 0
) -> tuple[Integers, Flags]:
    """Each left row's match on the right or -1, and whether it had several that differ.

    Rows whose `places` are within `tolerance` degrees do not differ.
    """
    rows = np.full(len(left), -1)
    several = np.zeros(len(left), bool)
    for spelling in _spellings(left, right, as_typed=places is None):
        wanted, known = (pd.Index(keys.to_pandas()) for keys in spelling)
        free = np.asarray(known != "")
        free[rows[rows >= 0]] = False  # one area's own row is not for a lookalike
        codes, distinct = pd.factorize(known[free])
        firsts = np.flatnonzero(free)[np.unique(codes, return_index=True)[1]]
        differs = np.flatnonzero(free) != firsts[codes]
        if places is not None:
            differs = (np.abs(places[free] - places[firsts[codes]]) > tolerance).any(axis=1)
        found = distinct.get_indexer(wanted)
        new = (rows < 0) & (found >= 0)
        rows[new] = firsts[found[new]]
        several[new] = np.isin(found[new], codes[differs])
        if (rows >= 0).all():
            break
    return rows, several


def refuse_unmatched(rows: Integers, left: pd.DataFrame, right: pd.DataFrame) -> None:
    """Refuse a result of `match_keys` in which nothing matched."""
    if (rows < 0).all():
        raise GeoKNNError(
            f"No key is in both files: {sample_of(left.columns)} has {shown(left)}, and "
            f"{sample_of(right.columns)} has {shown(right)}.\n"
            "Match on other columns, or write the keys in the same way."
        )


def shown(keys: pd.DataFrame) -> str:
    """The first few keys, for a message."""
    return sample_of((key.replace("\t", " ") for key in _typed(keys).to_pylist()), 3)


def _named(columns: Collection[str], on: On, side: int) -> list[list[str]]:
    pairs = [pair.split("=") for pair in on.split(",")] if isinstance(on, str) else on.items()
    known = [*columns, *_parts(columns)]
    whole = set(map(folded, known))
    names = (pair[side] for pair in pairs)
    parts = ([name] if folded(name) in whole else name.split("+") for name in names)
    return [[find_column(known, name) for name in part] for part in parts]


def _parts(columns: Collection[str]) -> dict[str, tuple[str, int]]:
    """The names inside composite columns, each with its column and its position there."""
    taken = set(map(folded, columns))
    return {
        part: (name, at)
        for name in columns
        if "," in str(name)
        for at, part in enumerate(str(name).partition("\\")[0].split(","))
        if folded(part) not in taken
    }


def _spellings(
    left: pd.DataFrame, right: pd.DataFrame, as_typed: bool
) -> Iterator[tuple[pa.Array, pa.Array]]:
    """Both sides' keys, in ever looser forms. `as_typed` first keeps the codes 1 and 01 apart."""
    typed = _typed(left), _typed(right)
    if as_typed:
        yield typed
    loose = _loosened(typed[0]), _loosened(typed[1])
    yield loose
    if _mostly(typed[1], _LETTERED_POSTCODE):  # whose space is often left out
        yield pc.replace_substring(loose[0], "§", ""), pc.replace_substring(loose[1], "§", "")
    for side, (keys, other) in enumerate(((left, right), (right, left))):
        if keys.shape[1] > 1 == other.shape[1]:
            form = _run_together(keys, loose[1 - side])
        elif _mostly(typed[side], _CODE_AND_NAME) and not _mostly(typed[1 - side], _CODE_AND_NAME):
            form = _loosened(pc.replace_substring_regex(typed[side], _CODE_AND_NAME, r"\1\2"))
        else:
            continue
        yield (loose[0], form) if side else (form, loose[1])


def _run_together(keys: pd.DataFrame, codes: pa.Array) -> pa.Array:
    """Parts such as a state and a county as one code, padded with zeros to match most `codes`."""
    first, *parts = (key_text(cells) for _, cells in keys.items())
    widest = [pc.max(pc.utf8_length(part)).as_py() or 0 for part in parts]

    def padded(widths: tuple[int, ...], rows: slice = slice(None)) -> pa.Array:
        later = (pc.utf8_lpad(part[rows], n, "0") for part, n in zip(parts, widths, strict=True))
        return _loosened(pc.binary_join_element_wise(first[rows], *later, ""))

    sample = slice(None, None, max(len(keys) // _SAMPLE, 1))
    choices = product(*(range(width, width + _MOST_LOST_ZEROS + 1) for width in widest[:3]))
    choices_in_full = [(*widths, *widest[3:]) for widths in choices]
    return padded(max(choices_in_full, key=lambda w: pc.is_in(padded(w, sample), codes).true_count))


def _mostly(keys: pa.Array, pattern: str) -> bool:
    return 2 * int(matching(keys, pattern).sum()) > len(keys)


def _typed(keys: pd.DataFrame) -> pa.Array:
    parts = (key_text(values) for _, values in keys.items())
    return pc.utf8_trim(pc.binary_join_element_wise(*parts, "\t"), "\t")


def _loosened(keys: pa.Array) -> pa.Array:
    keys = pc.utf8_lower(pc.utf8_normalize(keys, "NFKD"))
    for pattern, replacement in [
        (r"^\w{7}us(\d+)$", r"\1"),  # the US census puts a summary level before its codes
        (r"^(\d+)\.0$", r"\1"),
        (r"\p{Mn}", ""),
        *[("œ", "oe"), ("æ", "ae"), ("ß", "ss")],
        (r"(^|[^\pL\d])0+(\d)", r"\1\2"),
        (r"(\d)[^\pL\d]+", r"\1§"),  # 1-2 is not 12
        (r"[^\pL\d§]", ""),
        (r"§(\pL|$)", r"\1"),
    ]:
        keys = pc.replace_substring_regex(keys, pattern, replacement)
    return keys
