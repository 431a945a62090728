"""A picture as the compact JSON that assets/data.js reads."""

import json
from dataclasses import asdict
from typing import Any

import numpy as np
import shapely

from geoknn.addresses.words import default_words
from geoknn.arrays import Floats
from geoknn.geometry.grids import Surface
from geoknn.maps.packing import Json, packed_numbers, packed_texts
from geoknn.maps.patches import CELLS, patches_of
from geoknn.maps.picture import Comparables, Dots, Intervals, Pane, Picture, Shapes, View, distinct

_ROLES = ("land", "areas", "borders", "ellipses")
# Each of these keeps its part of a page to a megabyte or two.
_MOST_CORNERS = 400_000
_MOST_PATCHES = 56_000
_MOST_INTERVAL_PATCHES = 16_000
_MOST_PROBABILITY_PATCHES = 8_000
_FEWEST_PATCHES = 2_000
_SLOW_PATCHES = (600, 3_000)  # one for every two rows, which takes some seconds of kriging
_SHARE_STEP = 0.001


def payload(picture: Picture) -> str:
    """JSON that is safe inside a script element. Coordinates run east and south from `origin`."""
    options = picture.options
    west, south, east, north = picture.bounds
    packer = _Packer(picture)
    content = {
        "title": picture.title,
        "subtitle": options.subtitle,
        "source": options.source,
        "notes": [*picture.all_notes, *picture.views[0].right.dots_notes],
        "sides": options.sides,
        "tiles": options.base_map()._asdict() | {"shown": options.tiles is not None},
        "words": _words(),
        "origin": [west, north],
        "extent": [east - west, north - south],
        "shapes": [packer.shapes(shapes) for shapes in packer.all_shapes],
        "roles": {role: _place_in(packer.all_shapes, getattr(picture, role)) for role in _ROLES},
        "centres": picture.centres and packer.dots(picture.centres),
        "dots": [packer.dots(dots) for dots in picture.dots],
        "views": [packer.view(view) for view in picture.views],
        "surface": _surface(picture),
        "reaches": _reaches(picture),
        "comparables": picture.comparables and _comparables(picture.comparables, picture.views[0]),
    }
    return json.dumps(content, separators=(",", ":"), allow_nan=False).replace("<", "\\u003c")


class _Packer:
    """Packs the parts of one picture, to a precision that suits its size."""

    def __init__(self, picture: Picture) -> None:
        self.picture = picture
        roles = (getattr(picture, role) for role in _ROLES)
        self.all_shapes = distinct(*roles, picture.views[0].left.areas)
        self.west, south, east, self.north = picture.bounds
        self.metres = float(np.clip(max(east - self.west, self.north - south) / 2**17, 0.01, 8))

    def dots(self, dots: Dots) -> Json:
        places = self._places(np.c_[dots.x, dots.y], min(self.metres, 1))
        return places | {"names": packed_texts(dots.names)}

    def shapes(self, shapes: Shapes) -> Json:
        geometry = shapes.geometry
        tolerance = self.metres
        least = _MOST_CORNERS + 8 * shapely.get_num_geometries(geometry).sum()
        while shapely.get_num_coordinates(geometry).sum() > least and tolerance < 1e5:
            geometry = shapely.simplify(geometry, tolerance)
            tolerance = tolerance * 3
        parts, owner = shapely.get_parts(shapely.orient_polygons(geometry), return_index=True)
        rings, part = shapely.get_rings(parts, return_index=True)
        packed = self._places(shapely.get_coordinates(rings), self.metres) | {
            "count": len(geometry),
            "ringEnds": packed_numbers(shapely.get_num_coordinates(rings).cumsum()),
            "ringOwners": packed_numbers(owner[part]),
            "sizes": packed_numbers(np.sqrt(shapely.area(geometry)), self.metres),
            "names": packed_texts(shapes.names),
        }
        if shapes.names:
            texts = {"texts": packed_texts(shapes.labels()), "raised": shapes.marks is not None}
            packed["labels"] = self._places(shapes.label_places(), self.metres) | texts
        return packed

    def view(self, view: View) -> Json:
        step = view.scale.step
        edges = np.array(view.scale.edges)
        if self.picture.options.scheme is not None and not view.scale.labels:
            # Values are rounded to steps, which must not lift one on a break into the next class.
            edges[1:-1] = (np.round(edges[1:-1] / step) + 0.01) * step
        return {
            "name": view.name,
            "scale": asdict(view.scale) | {"edges": edges.tolist()},
            "difference": view.difference and asdict(view.difference),
            "probability": view.probability and asdict(view.probability),
            "filled": [] if view.filled is None else np.flatnonzero(view.filled).tolist(),
            "hasGaps": self.picture.has_missing(view),
            "intervals": view.intervals and _intervals(view.intervals, view.right, step),
            "panes": [self._pane(pane, step) for pane in view.panes],
        }

    def _pane(self, pane: Pane, step: float) -> Json:
        return {
            "heading": pane.heading,
            "measure": pane.measure,
            "dotsMeasure": pane.dots_measure,
            "areaMeasures": packed_texts(pane.area_measures),
            "hasSurface": pane.has_surface,
            "isTypical": pane.is_typical,
            "areShares": pane.are_shares,
            "dots": _place_in(self.picture.dots, pane.dots),
            "named": _place_in(self.all_shapes, pane.named),
            "areas": _place_in(self.all_shapes, pane.areas),
            "fills": packed_numbers(pane.fills, step),
            "values": packed_numbers(pane.values, _SHARE_STEP if pane.are_shares else step),
            "counts": packed_numbers(pane.counts, _SHARE_STEP),
            "suspect": packed_numbers(pane.suspect) if pane.has_suspects else None,
            "extrapolated": packed_numbers(pane.extrapolated),
            "certainties": packed_numbers(pane.certainties),
        }

    def _places(self, places: Floats, step: float) -> Json:
        x, y = places.T
        return {"x": packed_numbers(x - self.west, step), "y": packed_numbers(self.north - y, step)}


def _place_in(parts: list[Any], part: object) -> int | None:
    return next((i for i, each in enumerate(parts) if each is part), None)


def _words() -> Json:
    """What the search knows of addresses. Registers write "bis" and "ter" by their initials."""
    words = default_words()
    initials = {word: word[0] for word in sorted(words.of_kind("suffix"))}
    forms = words.spelt_out | initials
    return {"forms": list(forms.items()), "articles": sorted(words.of_kind("article"))}


def _intervals(intervals: Intervals, pane: Pane, step: float) -> Json:
    """At dots, the ends are held as whole steps from the estimate, which pack better."""
    scale = intervals.scale
    packed: Json = {"measure": intervals.measure, "scale": scale and asdict(scale)}
    packed |= {"limits": intervals.limits, "notes": intervals.notes}
    if intervals.at_dots and pane.values is not None:
        step = _SHARE_STEP if pane.are_shares else step
        low, estimate, high = (
            np.round(each / step) * step
            for each in (intervals.at_dots.low, pane.values, intervals.at_dots.high)
        )
        packed["below"] = packed_numbers(estimate - low, step)
        packed["above"] = packed_numbers(high - estimate, step)
        packed["margins"] = scale and packed_numbers(intervals.at_dots.margin, scale.step)
    return packed


def _comparables(comparables: Comparables, view: View) -> Json:
    rows, metres, weights, adjusted, contributions = comparables
    step = view.scale.step
    is_listed = np.isfinite(rows)
    values = np.asarray(view.left.values)[rows[is_listed].astype(int)]
    is_adjusted = (np.abs(adjusted[is_listed] - values) > step / 2).any()
    return {
        "slots": rows.shape[1],
        "rows": packed_numbers(rows),
        "metres": packed_numbers(np.where(metres < 1000, metres, metres.round(-2))),
        "weights": packed_numbers(_adding_up(100 * weights, 100, 0.1), 0.1),
        "adjusted": packed_numbers(adjusted, step) if is_adjusted else None,
        "contributions": packed_numbers(_adding_up(contributions, view.right.values, step), step),
    }


def _adding_up(parts: Floats, totals: Any, step: float) -> Floats:
    """Rows rounded to steps by the largest remainder method, so that they keep their `totals`.

    >>> _adding_up(np.array([[33.3, 33.3, 33.4, np.nan]]), 100, 1)
    array([[33., 33., 34., nan]])
    """
    whole, remainders = np.divmod(parts / step, 1)
    lacking = np.round(totals / step) - np.nansum(whole, axis=1)
    ranks = np.argsort(-remainders, axis=1, kind="stable").argsort(axis=1)
    return (whole + (ranks < lacking[:, None])) * step


def _surface(picture: Picture) -> Json | None:
    if picture.surface is None:
        return None
    spans = np.array([(view.probability or view.scale).span for view in picture.views])
    if picture.views[0].probability:  # which jumps at borders
        return _patches(picture, picture.surface, 0.04 * spans, _MOST_PROBABILITY_PATCHES)
    return _patches(picture, picture.surface, 0.004 * spans, _MOST_PATCHES)


def _reaches(picture: Picture) -> Json | None:
    if picture.reaches is None:
        return None
    spans = [
        (view.scale.span, view.scale.span, 2 * view.intervals.scale.span)
        for view in picture.views
        if view.intervals and view.intervals.scale
    ]
    return _patches(picture, picture.reaches, 0.008 * np.ravel(spans), _MOST_INTERVAL_PATCHES)


def _patches(picture: Picture, surface: Surface, tolerances: Floats, most: int) -> Json:
    """A surface, to within each band's tolerance if the views' shares of `most` patches allow."""
    most = max(most // len(picture.views), _FEWEST_PATCHES)
    if picture.slow_rows:
        share = 1 if surface is picture.surface else 0.5
        most = int(share * np.clip(picture.slow_rows / 2, *_SLOW_PATCHES))
    size, keys, values = patches_of(surface, picture.land.geometry, tolerances, most)
    return {
        "size": size,
        "cells": CELLS,
        "keys": [packed_numbers(column) for column in keys.T],
        "bands": [packed_numbers(values[..., i], each / 2) for i, each in enumerate(tolerances)],
    }
