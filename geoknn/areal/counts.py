"""Figures that are totals: smoothed as densities, and shared out so that each area's add up."""

from functools import cached_property

import numpy as np

from geoknn.areal.areas import PolygonAreas
from geoknn.areal.figures import Figures, ZoneValues
from geoknn.areal.overlay import Overlaps, Zones
from geoknn.areal.prediction import Prediction
from geoknn.arrays import Floats, ratio, sums_by
from geoknn.columns import PERCENT_WORD, SHARE_WORD, has_word
from geoknn.errors import GeoKNNError, Option, notify
from geoknn.geometry.places import Places
from geoknn.neighbors.positions import Positions
from geoknn.validation import refuse_rows

_EXCESS = 1.25  # times the support's weight, past which places cannot be the support's own
_FEW_PLACES = 20
_COUNT_WORD = (
    "(tot|total)?pop(tot|total|est|estimate)?|populations?|poblaci[oó]n|popolazione|bevölkerung"
    "|people|persons|residents|inhabitants|habitants|einwohner|inwoners|households|m[eé]nages"
    "|dwellings|logements|jobs|votes|cases|deaths|births|counts?|totals?|tot|nb|nbr|nombre|num"
    "|number|anzahl|aantal"
)
_AVERAGE_WORD = (
    f"{PERCENT_WORD}|{SHARE_WORD}|dens.*|.*dichte|.*dichtheid|rates?|ratio|taux|tx|per|par|pro|km"
    "|sqkm|sqmi|ha|med|median.*|mean|avg|average|moy.*|gemiddeld.*|capita|index|score|change"
    "|growth|size|age"
)


class Counts(Figures):
    """Totals, shared out dasymetrically: among the addresses if there are any, else the surface."""

    are_counts = True

    def at_points(self, at: Positions, places: Places) -> Prediction:
        """Each point's share: that of a support place with the same weight, there."""
        if not at.size:
            return self.surface_at(at)
        if self.addresses is None:
            message = (
                "A count is shared out among points only if all of them are known. "
                "Give every address as {}, or estimate for polygons."
            )
            raise GeoKNNError(message, Option("support"))
        found = self.surface_at(at, places)
        weights = self.addresses.weights_at(at, places)
        inside = found.area >= 0
        area = found.area[inside]
        # A few clients may share an address, but not a whole polygon's share.
        fewest = _FEW_PLACES if self.addresses.pieces is None else 1
        judged = (np.bincount(area, minlength=self.size) > fewest) & (self.extents > 0)
        asked = sums_by(area, weights[inside], self.size)
        refuse_excess((asked[judged] / self.extents[judged]).max(initial=0), 1)
        factors = np.where(inside[:, None], self._factors[found.area], np.nan)
        return found._replace(estimate=found.estimate * factors * weights[:, None])

    @property
    def shares_at_support(self) -> Floats:
        """The share of each place of `support`."""
        return self.at_support * self._factors[self.support.area] * self.support.weight[:, None]

    def _prepare(self, values: dict[str, Floats], shrink: bool) -> None:
        # A total is never dropped for want of a population.
        self.weights = self.weights.clip(self.weights[self.weights > 0].min())
        self.unit = self.addresses.unit if self.addresses else "per km²"
        self.raw = self._pooled(values.values(), None)
        self.targets = np.column_stack([self._densities(*figure) for figure in values.items()])
        self.choropleth = self.targets
        self.standard_errors = np.nan_to_num(ratio(self.standard_errors, self.extents[:, None]))

    def _densities(self, name: str, values: Floats) -> Floats:
        totals = self._usable(name, values)
        refuse_rows(totals < 0, f"The count {name!r}", "is negative", "Smooth it as an average.")
        densities = ratio(self.areas.pooled(totals, None), self.extents)
        if np.isnan(densities).all():
            raise GeoKNNError(f"No area with a value of {name!r} holds any support.", column=name)
        unplaced = np.isnan(densities) & (totals > 0)
        message = "{count} area(s) hold no support place, so {:,.10g} of {!r} could not be placed."
        notify(message, unplaced.sum(), totals[unplaced].sum(), name)
        return np.where(np.isnan(totals), np.nan, densities)

    def _ceilings(self, parts: Overlaps) -> Floats:
        # A zone holds no more than all the areas that it meets, if their totals are exact.
        touched = parts._replace(amount=np.ones(len(parts.item)))
        has_outlines = isinstance(self.areas, PolygonAreas)
        is_exact = self.observed & (self.standard_errors == 0) & has_outlines
        all_exact = touched.sums(~is_exact[parts.item] * 1.0) == 0
        return np.where(all_exact, touched.sums(self.raw[parts.item]), np.inf)

    @cached_property
    def _factors(self) -> Floats:
        """(areas, V): what makes the support's shares in each area add up to exactly its count."""
        sums = np.column_stack([self.support.totals(self.size, each) for each in self.at_support.T])
        return np.where(self.observed, np.nan_to_num(ratio(self.raw, sums)), 1.0)

    def _zone_values(self, zones: Zones) -> ZoneValues:
        if self.addresses is None:
            people = self._reader.on_surface(zones)
            parts = people.shares
        else:
            people = self._reader.in_support(zones)
            parts = self.areas.overlaps(zones)
        weights = people.shares.weighted(self.extents)
        estimate = weights.sums(self._filled_means(people))
        raw = parts.sums(self.raw[parts.item])
        if self.addresses is not None and isinstance(self.areas, PolygonAreas):
            # A total with no address to go to still belongs to the zones that cover its area.
            unplaced = np.where(self.extents[:, None] == 0, np.nan_to_num(self.raw), 0)
            estimate = np.nan_to_num(estimate) + parts.sums(unplaced[parts.item])
        elif self.addresses is not None:
            # Points have no outlines to share a total by, so the raw value goes by addresses too.
            raw = weights.sums(self.targets[weights.item])
            zero_if_near = parts.sums(np.zeros((len(parts.item), self.raw.shape[1])))
            estimate = np.fmax(estimate, zero_if_near)
        return ZoneValues(parts, raw, estimate, people, self.extents)


def notify_if_count(name: str, values: Floats) -> None:
    """Say so if figures that are taken as averages, for want of a `kind`, look like counts."""
    is_named = has_word(name, _COUNT_WORD) and not has_word(name, _AVERAGE_WORD)
    message = (
        "{!r} looks like a count, but is smoothed as an average, so its estimates do not add up. "
        "To share out each area's total, set {}. If it is an average, set {}."
    )
    looks_so = is_named and bool((values > 1).any()) and not (values < 0).any()
    notify(message, looks_so, name, Option("kind", "count"), Option("kind", "average"))


def refuse_excess(asked: float, held: float) -> None:
    """Refuse shares for places that together outweigh the support, and would multiply a total."""
    if asked > _EXCESS * held:
        message = (
            "The places would get {:.3g} times their areas' totals, since {} holds fewer. "
            "Give it all the addresses, and not a sample."
        )
        raise GeoKNNError(message, asked / held if held else np.inf, Option("support"))
