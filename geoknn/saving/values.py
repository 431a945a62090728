"""Records as JSON, with their arrays apart.

What JSON has no word for is an object with one key, a *tag*, as in ``{"$date": "2025-06-30"}``.
"""

import math
import re
from collections.abc import Callable, Mapping
from datetime import date, datetime, time, timedelta
from decimal import Decimal
from typing import Any, NamedTuple

import numpy as np
import pandas as pd
import pyproj
import shapely

from geoknn.errors import GeoKNNError
from geoknn.saving.records import Recorded

_ARRAY_KINDS = "biufMm"


class _Scalar(NamedTuple):
    kind: type
    encode: Callable[[Any], Any]
    decode: Callable[[Any], Any]


# A datetime is a date too, so it comes first.
_SCALARS = {
    "$float": _Scalar(float, repr, float),
    "$tuple": _Scalar(tuple, list, tuple),
    "$datetime": _Scalar(datetime, lambda moment: moment.isoformat(), pd.Timestamp),
    "$date": _Scalar(date, date.isoformat, date.fromisoformat),
    "$time": _Scalar(time, time.isoformat, time.fromisoformat),
    "$duration": _Scalar(timedelta, lambda span: pd.Timedelta(span).isoformat(), pd.Timedelta),
    "$decimal": _Scalar(Decimal, str, Decimal),
    "$bytes": _Scalar(bytes, bytes.hex, bytes.fromhex),
    "$interval": _Scalar(
        pd.Interval, lambda i: [i.left, i.right, i.closed], lambda i: pd.Interval(*i)
    ),
}


class Encoder:
    """Turns a record into what `json` can write, and collects its `arrays` by their file names."""

    def __init__(self) -> None:
        self.arrays: dict[str, np.ndarray] = {}

    def encode(self, value: Any, path: str = "") -> Any:
        """One value. Its arrays are named after the `path` of keys that leads to it."""
        if isinstance(value, np.generic):
            value = pd.Series([value]).tolist()[0]
        if value is None or value is pd.NA or value is pd.NaT:
            return None
        if isinstance(value, str | int) or (isinstance(value, float) and math.isfinite(value)):
            return value
        if isinstance(value, pyproj.CRS):
            return value.srs
        if isinstance(value, list):
            return [self.encode(each, path) for each in value]
        if (parts := _named_parts(value)) is not None:
            return {name: self.encode(each, f"{path}/{name}") for name, each in parts.items()}
        if isinstance(value, np.ndarray) and value.dtype.kind in _ARRAY_KINDS:
            return {"$array": self._add(value, path)}
        tag, content = _tagged(value)
        return {tag: self.encode(content, path)}

    def _add(self, array: np.ndarray, path: str) -> str:
        stem = re.sub(r"[^a-z_/]", "_", path).strip("/")
        name = f"{stem}.npy"
        if name in self.arrays:
            name = f"{stem}-{len(self.arrays)}.npy"
        self.arrays[name] = array
        return name


def decoded(found: dict[str, Any], read_array: Callable[[str], np.ndarray]) -> Any:
    """A JSON object as the value that it stands for. What it holds is already decoded."""
    tag, content = next(iter(found.items()), ("", None))
    if tag in _SCALARS:
        return _SCALARS[tag].decode(content)
    readers: dict[str, Callable[[Any], Any]] = {
        "$array": read_array,
        "$pairs": dict,
        "$shapes": _shapes,
        "$column": _column,
        "$table": lambda table: pd.DataFrame(dict(table["columns"]), range(table["rows"])),
    }
    return readers[tag](content) if tag.startswith("$") else found


def _named_parts(value: Any) -> Mapping[str, Any] | None:
    """What is written as a JSON object: a part of a model, a named tuple, or a plain mapping."""
    if isinstance(value, Recorded):
        return value.record()
    if isinstance(value, tuple) and hasattr(value, "_asdict"):
        return value._asdict()
    if isinstance(value, Mapping) and all(isinstance(k, str) and k[:1] != "$" for k in value):
        return value
    return None


def _tagged(value: Any) -> tuple[str, Any]:
    if isinstance(value, Mapping):
        return "$pairs", [list(pair) for pair in value.items()]
    if isinstance(value, pd.DataFrame):
        return "$table", {"rows": len(value), "columns": [list(pair) for pair in value.items()]}
    if isinstance(value, pd.Series):
        return "$column", _column_parts(value)
    if isinstance(value, np.ndarray):
        wkb = shapely.to_wkb(value, byte_order=1)
        ends = np.cumsum([len(each) for each in wkb], dtype=np.int64)
        return "$shapes", {"wkb": np.frombuffer(b"".join(wkb), np.uint8), "ends": ends}
    for tag, scalar in _SCALARS.items():
        if isinstance(value, scalar.kind):
            return tag, scalar.encode(value)
    message = "A saved model cannot hold {!r}, a {}. Give it as text or a number."
    raise GeoKNNError(message, value, type(value).__name__)


def _column_parts(column: pd.Series) -> dict[str, Any]:
    """Its numbers; or else its distinct values, and each row's position among them or -1."""
    dtype = column.dtype
    if isinstance(dtype, np.dtype) and dtype.kind in _ARRAY_KINDS:
        return {"values": column.to_numpy()}
    if isinstance(dtype, pd.CategoricalDtype):
        codes = column.cat.codes.to_numpy()
        values = dtype.categories
        return {"values": values.tolist(), "codes": codes, "ordered": bool(dtype.ordered)}
    try:
        codes, values = pd.factorize(column)
        name = str(dtype) if pd.api.types.pandas_dtype(str(dtype)) == dtype else "object"
    except TypeError, NotImplementedError:  # cells that are lists, or a type with no name
        codes = np.arange(len(column))
        values = column
        name = "object"
    return {"values": values.tolist(), "codes": codes, "dtype": name}


def _column(parts: dict[str, Any]) -> pd.Series:
    if "codes" not in parts:
        return pd.Series(parts["values"])
    if "ordered" in parts:
        categories = pd.Categorical.from_codes(parts["codes"], parts["values"], parts["ordered"])
        return pd.Series(categories)
    values = pd.Series(parts["values"], dtype=parts["dtype"])
    return pd.Series(values.array.take(parts["codes"], allow_fill=True), dtype=values.dtype)


def _shapes(parts: dict[str, Any]) -> np.ndarray:
    pieces = np.split(parts["wkb"], parts["ends"])[:-1]
    return shapely.from_wkb(np.array([each.tobytes() for each in pieces], dtype=object))
