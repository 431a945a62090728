"""The options that `AreaSmoother`, `smooth`, the checks and the maps share."""

from collections.abc import Sequence
from dataclasses import dataclass
from math import isnan
from numbers import Integral, Real
from typing import Any, Literal, TypeAlias

from geoknn.errors import GeoKNNError, check_choice

Bounds: TypeAlias = Literal["auto"] | tuple[float | None, float | None] | None


@dataclass(frozen=True)
class Options:
    """`AreaSmoother`'s parameters, checked. ``Options(**smoother.get_params())`` makes one."""

    n_neighbors: int | Literal["auto"] = "auto"
    kind: str = "average"
    method: str = "auto"
    attributes: Sequence[str] | None = None
    bounds: Bounds = "auto"
    max_distance: float | Literal["auto"] | None = "auto"
    fill: bool = True
    shrink: bool = False

    def __post_init__(self) -> None:
        check_choice("kind", self.kind, ("average", "count"))
        check_choice("method", self.method, ("auto", "areal", "centroids"))
        k, reach = self.n_neighbors, self.max_distance
        if k != "auto" and not (isinstance(k, Integral) and k >= 1):
            raise GeoKNNError(f"n_neighbors must be 'auto' or a whole number from 1, not {k!r}.")
        if reach not in ("auto", None) and not (isinstance(reach, Real) and float(reach) >= 0):
            raise GeoKNNError(f"max_distance must be 'auto', None or metres, not {reach!r}.")
        if not (self.bounds is None or _is_auto(self.bounds) or _is_pair(self.bounds)):
            raise GeoKNNError(
                f"bounds must be 'auto', None or a pair such as (0, 1), not {self.bounds!r}."
            )
        if self.kind == "count" and self.shrink:
            raise GeoKNNError("shrink is for rates, and would change the totals of kind='count'.")

    @property
    def metres(self) -> float | None:
        """`max_distance` as a number, or None if the areas are to decide it."""
        if self.max_distance == "auto":
            return None
        return float("inf" if self.max_distance is None else self.max_distance)


def _is_auto(option: object) -> bool:
    return isinstance(option, str) and option == "auto"


def _is_pair(bounds: Any) -> bool:
    two = hasattr(bounds, "__len__") and len(bounds) == 2
    return two and all(b is None or (isinstance(b, Real) and not isnan(b)) for b in bounds)
