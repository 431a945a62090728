"""What a cell of text holds: a number, a missing value, a code or a boolean.

Arrow compiles a pattern at every call, which takes milliseconds if it has a class such as all
letters. So a cheap pattern often goes first, to see if there is any need.
"""

import json
from contextlib import suppress
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from geoknn.arrays import Flags, Floats
from geoknn.io.tables import is_text

type Cells = pa.ChunkedArray

MISSING = (
    r"(?i)^(|\.+|…|:|\?|n[./]?[acdrs]\.?|s([./]?o\.?)?|nan|null|none|<na>|\\n|#[a-z/0]+[!?]?)$"
)
DASH = r"^[-–—]+$"
CODE = r"^(0\d|\+\d{7,}$|-?\d{16,}$|\d+[eE]\d{3}$)"
"""Digits that would not survive as a number."""

_DOUBT = "(?i:unreliab|unstable|provis|prelim|estim|revis)"
_FLAG = rf"[*†‡]+|[(\[](?:\pL{{1,2}}|\pL+ \d+|{_DOUBT}\pL*)[)\]]|\[[\w,() ]{{1,5}}\]"
LETTER_FLAG = r" [bcdefinprsuz]{1,3}| ?[EPR]|[epr]"
"""Statisticians' letters for estimated, provisional and so on. No k or M, which multiply."""
FLAGGED = rf"^(.*\d%?)(?: ?(?:{_FLAG})|{LETTER_FLAG})$"
BOUND = r"^([\d.,]*\d)[+-]$|^[<>≤≥]=? ?\p{Sc}?(.*\d)$"
_NO_FIGURE = (
    "suppr|withh|confiden|vertraul|geheim|secret|segret|unreliable|insufficient|too few|missing"
    "|unknown|inconnu|manquant|onbekend|unbekannt|desconoc|unavail|undisclosed|redacted|masked"
    r"|^(no|not|non|pas de|sans|sin|senza|sem|nicht|keine?|geen|niet) \pL"
)
WITHHELD = (
    rf"^([^\pL\d]+|[a-kmnp-zA-HJ-NP-Z]|[(\[]\pL+[)\]]|n\.?[pv]\.?|k\. ?A\.|:(?:{LETTER_FLAG})"
    rf"|: ?@\pL|(?i:\D*({_NO_FIGURE})\D*))$"
)
"""Signs, letters and words for a figure that is not given. O, l and I may be mistyped digits."""
FORMULA = r"\s*(=.|@.|[+-].*[\pL=(|!@]|[+-].*\d.*[+*/^&-])"
"""The start of text that a spreadsheet would run, unless it is a number."""
TRUE = "(?i)^(true|vrai|wahr)$"
FALSE = "(?i)^(false|faux|falsch)$"

_THOUSANDS = {".": ", '’", ",": ". '’"}
_NUMBER = {
    mark: rf"(?i)^[+-]?((([1-9]\d?\d?([{groups}]\d{{3}})+|\d+)([{mark}]\d*)?|[{mark}]\d+)"
    r"(e[+-]?\d+)?|inf|infinity)$"
    for mark, groups in _THOUSANDS.items()
}


def matching(cells: Cells, pattern: str) -> Flags:
    """Which cells match a regular expression. A null counts as empty text."""
    return np.asarray(pc.match_substring_regex(cells.fill_null(""), pattern))


def as_text(cells: Cells) -> Cells:
    """Cells as text without surrounding spaces, and null where that leaves nothing."""
    text = pc.utf8_trim_whitespace(cells if is_text(cells) else spelled_out(cells).cast("string"))
    return pc.if_else(pc.equal(text, ""), None, text)


def spelled_out(cells: Any) -> Any:
    """A column of any type as text. Lists and records become JSON."""
    if isinstance(cells.type, pa.UuidType):
        cells = pa.array([cell and str(cell) for cell in cells.to_pylist()], pa.string())
    if pa.types.is_nested(cells.type) or "binary" in str(cells.type):
        spell = json.JSONEncoder(ensure_ascii=False, default=str).encode
        cells = pa.array([None if cell is None else spell(cell) for cell in cells.to_pylist()])
    text = cells.cast(pa.large_string())
    if pa.types.is_timestamp(cells.type):
        return pc.replace_substring_regex(text, r"\.0+($|[Z+-])", r"\1")
    return text


def bare(text: Cells) -> Cells:
    """Text with plain spaces, digits and minus signs, and with no unit sign around it."""
    if not matching(text, "[$%[:^ascii:]]").any():
        return pc.utf8_trim_whitespace(text)
    text = pc.replace_substring_regex(text, "[⁰¹²³⁴-⁹][⁰¹²³⁴-⁹,⁾]*", r"[\0]")  # 120¹ is not 1201
    text = pc.utf8_trim_whitespace(pc.utf8_normalize(text, "NFKC"))
    text = pc.replace_substring_regex(text, r"^[−–](.*\d)", r"-\1")
    return pc.replace_substring_regex(text, r"^\p{Sc} ?|^([+-])\p{Sc} ?| ?[\p{Sc}%°]$", r"\1")


def figures(text: Cells) -> Cells:
    """`bare` text without the flags and signs of bounds around its numbers: 12 p, <5, 250,000+."""
    text = bare(text)
    if not matching(text, r"\d.*\D$|^[<>≤≥]").any():
        return text
    text = pc.replace_substring_regex(text, FLAGGED, r"\1")
    return bare(pc.replace_substring_regex(text, BOUND, r"\1\2"))


def are_numbers(text: Cells) -> Flags:
    """Which cells are a number with either decimal mark, perhaps flagged or as a bound."""
    return matching(figures(text), "|".join(_NUMBER.values()))


def are_plain_numbers(text: Cells) -> Flags:
    """Which cells are a number and nothing else, but for a unit's sign."""
    return matching(bare(text), "|".join(_NUMBER.values()))


def are_words(text: Cells) -> Flags:
    """Which cells are neither a number nor a mark for a missing value."""
    words = ~are_numbers(text) & ~matching(bare(text), MISSING)
    return words & ~matching(bare(text), WITHHELD) if words.any() else words


def proven_mark(text: Cells) -> str | None:
    """The decimal mark of most cells that can be read in one way only: 1,5 but not 1,500."""
    numbers = figures(text)
    point = matching(numbers, _NUMBER["."])
    comma = matching(numbers, _NUMBER[","]) & ~matching(bare(text), r",\d{3}[+-]$")
    if (point == comma).all():
        return None
    return "," if comma.sum() > point.sum() else "."


def plain_numbers(text: Cells) -> Floats | None:
    """Numbers written as a program would, or None if any is not. Far quicker than `numbers_in`."""
    with suppress(pa.ArrowInvalid):
        text[:100].cast("float64")  # Arrow would go through a whole column of words before it fails
        return np.asarray(text.cast("float64"))
    return None


def numbers_in(text: Cells, mark: str) -> Floats:
    """The numbers in `bare` text with this decimal mark, and NaN for every other cell."""
    digits = pc.replace_substring_regex(text, f"[{_THOUSANDS[mark]}]", "")
    plain = pc.if_else(matching(text, _NUMBER[mark]), pc.replace_substring(digits, mark, "."), None)
    return np.asarray(plain.cast("float64"))


def with_decimal_points(text: Cells) -> Cells:
    """Numbers that have a decimal comma, with a point and their own digits: 1.234,50 is 1234.50."""
    group = r"[.'’\pZ](\d{3})"
    number = rf"^[^\d.,]*([1-9]\d?\d?({group})+|\d*)(,\d+)?([eE][+-]?\d+)?[^\d.,]*$"
    if not (chosen := matching(text, "[.,]")).any():
        return text
    pointed = pc.replace_substring(pc.replace_substring_regex(text, group, r"\1"), ",", ".")
    return pc.if_else(chosen & matching(text, number), pointed, text)


def as_booleans(text: Cells) -> Cells | None:
    """A column of true and false in any case, or None if it holds anything else."""
    if not matching(text, f"{TRUE}|{FALSE}|{MISSING}").all():
        return None
    return pc.if_else(matching(text, MISSING), None, pc.match_substring_regex(text, TRUE))
