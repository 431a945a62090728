"""Coordinates written for people: degrees, minutes and seconds, or both in one cell."""

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from geoknn.arrays import Floats
from geoknn.io.dialect.cells import Cells, as_text, matching

_FIGURE = r"\d+(?:[.,]\d+)?"
_ANGLE = (
    rf"^(?P<before>[nsew-]?) ?\+?(?P<degrees>{_FIGURE}) ?(?:[°od: ]|deg)? ?"
    rf"(?:(?P<minutes>{_FIGURE}) ?[′'’: ]? ?(?:(?P<seconds>{_FIGURE}) ?(?:[\"”]|[′'’]{{2}})?)?)?"
    r" ?(?P<after>[nsew]?)$"
)
_DECIMAL = r"[-+−]?\d{1,3}(?:\.\d+)?"
_LETTERED = r"\d[^nsewNSEW]*[nsewNSEW]"
_PAIRS = (
    # Portals put the place on the last line of an address.
    rf"(?s)^(?:.*\n)?[(\[]? ?(?P<first>{_DECIMAL})(?: ?[,;] ?| )(?P<second>{_DECIMAL}) ?[)\]]?$",
    rf"^\(?(?P<first>{_LETTERED})[,; ]+(?P<second>{_LETTERED})\)?$",
)


def angles_in(text: Cells, hemispheres: str) -> Floats:
    """Degrees from cells such as 48°51'24"N, and NaN from others. `hemispheres` is ns or ew."""
    text = pc.replace_substring(pc.utf8_lower(pc.utf8_normalize(text, "NFKC")), "−", "-")
    parts = pc.extract_regex(pc.replace_substring_regex(text, r"\s+", " "), _ANGLE)
    degrees, minutes, seconds = (
        np.asarray(as_text(pc.replace_substring(pc.struct_field(parts, name), ",", ".")).cast("f8"))
        for name in ("degrees", "minutes", "seconds")
    )
    minutes = np.nan_to_num(minutes)
    seconds = np.nan_to_num(seconds)
    signs = pc.binary_join_element_wise(
        *(pc.struct_field(parts, n) for n in ("before", "after")), pa.scalar("", text.type)
    )
    is_valid = matching(signs, f"^[{hemispheres}-]?$") & (minutes <= 60) & (seconds <= 60)
    angles = np.where(matching(signs, "[sw-]"), -1, 1) * (degrees + minutes / 60 + seconds / 3600)
    return np.where(is_valid, angles, np.nan)


def halves_of(text: Cells) -> tuple[Cells, Cells]:
    """The two coordinates in cells such as (48.85, 2.35), and null for other cells."""
    parts = pc.coalesce(*(pc.extract_regex(text, pattern) for pattern in _PAIRS))
    return pc.struct_field(parts, "first"), pc.struct_field(parts, "second")


def latitude_is_first(first: Cells, second: Cells) -> bool | None:
    """Which half is the latitude, if letters or a size past 90 show it."""
    fits = [
        np.count_nonzero((np.abs(angles_in(lat, "ns")) <= 90) & ~np.isnan(angles_in(lon, "ew")))
        for lat, lon in ((first, second), (second, first))
    ]
    return None if 2 * min(fits) > 1.9 * max(fits) or not max(fits) else bool(fits[0] > fits[1])
