"""A register of addresses, and the search for one typed address in it."""

from collections.abc import Iterator
from functools import cache
from math import cos, hypot, radians
from typing import NamedTuple

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from geoknn.addresses.localities import LOCALITY, Codes, Localities, Locality
from geoknn.addresses.parsing import NO_NUMBER, Address, AddressParser, Phrase
from geoknn.addresses.streets import Streets
from geoknn.arrays import Floats, Integers
from geoknn.geometry.crs import METRES_PER_DEGREE

SAME_PLACE = 100  # metres; a building's doors and its parcel's middle lie within this
SHORT_STREET = 200  # metres from end to end
FARTHEST_NUMBER = 150  # metres that a missing number may be expected to lie from the one taken
_LEAST_METRES_PER_NUMBER = 1

_LEADING_NUMBER = r"(?s)^(?P<number>\d{1,6})(?P<rest>[\s,-].*)"
_ROW = np.dtype(
    [
        *((name, "i4") for name in ("row", "number", "suffix", *LOCALITY, "key")),
        ("lon", "f8"),
        ("lat", "f8"),
    ]
)


class Found(NamedTuple):
    """The register's row for an address, and how it was found."""

    row: int
    match: str


NOT_FOUND = Found(-1, "none")
SEVERAL = Found(-2, "none")


class Register:
    """Known addresses, from each one's line, `LOCALITY`, place, and code for other keys.

    Attributes
    ----------
    irregular : ndarray
        The rows whose lines are not just a number and a name, and so may have been misread.
    localities : Localities
        Its postcodes, towns and states.
    """

    def __init__(
        self,
        parser: AddressParser,
        lines: pa.Array,
        where: list[pa.Array],
        keys: Integers,
        places: Floats,
    ) -> None:
        self.parser = parser
        self._suffixes: Codes[str] = Codes()
        self.localities = Localities(parser)
        rows = np.empty(len(lines), _ROW)
        rows["row"] = np.arange(len(lines))
        rows["key"] = keys
        rows["lon"], rows["lat"] = places.T
        streets: Codes[Phrase] = Codes()
        street = self._read_lines(lines, rows, streets)
        self.localities.read_columns(rows, where)
        has_digits = np.array([not "".join(words).isalpha() for words in streets])
        self.irregular = np.flatnonzero((rows["number"] == NO_NUMBER) | has_digits[street])
        order = np.lexsort((rows["town"], street))
        self._rows = rows[order]
        self._town_of_row = self._rows["town"].copy()
        self._starts = np.searchsorted(street[order], np.arange(len(streets) + 1))
        self._streets = Streets(list(streets), parser.words)
        self._similar = cache(self._streets.similar)
        self._locality = cache(self.localities.find)

    def find(self, address: Address, where: tuple[str, ...], key: int) -> Found:
        """The row for an address. `where` is the `LOCALITY` in its other columns, or empty."""
        readings = [
            (street, locality)
            for street, after in self._readings(address)
            if (locality := self._locality(where, address.postcode, address.town, after))
        ]
        for street, locality in readings:
            # A name that is right for a street of another town is no slip.
            if same := self._streets.same(street):
                return self._among(same, address, locality, key, is_guess=False)
        for street, locality in readings:
            found = self._among(self._similar(street), address, locality, key, is_guess=True)
            # A like name needs a number that bears it out.
            if found != NOT_FOUND and (found.match != "street" or address.number == NO_NUMBER):
                return _corrected(found)
        if readings:
            street, locality = readings[0]
            # A surname alone may be another street's, so all else must be right.
            found = self._among(self._streets.by_surname(street), address, locality, key, True)
            if found.match == "exact" and locality.postcode is not None:
                return _corrected(found)
        return NOT_FOUND

    def _read_lines(self, lines: pa.Array, rows: np.ndarray, streets: Codes[Phrase]) -> Integers:
        """Fill in what the lines say, and give each one's street."""
        # Lines that differ only in their first number are parsed once, as number 1.
        parts = pc.extract_regex(lines, _LEADING_NUMBER)
        rest, number = (pc.struct_field(parts, name) for name in ("rest", "number"))
        forms = pc.coalesce(pc.utf8_replace_slice(rest, 0, 0, "1"), lines).dictionary_encode()

        def numbered(each: Address) -> tuple[int, ...]:
            suffix = self._suffixes.add(_suffix_of(each))
            street = streets.add(each.street)
            return street, each.number, suffix, *self.localities.read_line(each)

        parsed = (self.parser.parse(each.as_py()) for each in forms.dictionary)
        codes = np.fromiter(map(numbered, parsed), np.dtype((np.int32, 6)))[forms.indices]
        street, rows["number"], rows["suffix"], *where = codes.T
        rows["postcode"], rows["town"], rows["state"] = where
        leading = np.asarray(number.cast("int32").fill_null(NO_NUMBER))
        rows["number"] = np.where(leading == NO_NUMBER, rows["number"], leading)
        return street

    def _readings(self, address: Address) -> Iterator[tuple[Phrase, tuple[Phrase, ...]]]:
        """The street and what follows it: as typed, then with a comma too many or too few."""
        words = address.street
        after = address.after_street
        yield words, after
        if after:
            yield words + after[0], after[1:]
        vocabulary = self.parser.words
        for end in range(len(words) - 1, 0, -1):
            street = words[:end]
            rest = words[end:]
            has_ended = end > 1 and street[-1] in vocabulary.of_kind("type")
            has_ended &= street[0] not in vocabulary.of_kind("type")
            is_town = self.localities.has_town(rest)
            is_town &= rest[0] not in vocabulary.of_kind("article")
            is_town &= street[-1] not in vocabulary.of_kind("article")
            if is_town or (has_ended and not any(map(vocabulary.tells_apart, rest))):
                yield street, (rest, *after)

    def _among(
        self,
        choices: list[list[int]],
        address: Address,
        locality: Locality,
        key: int,
        is_guess: bool,
    ) -> Found:
        """The address in the first of these lists of streets that has one in its locality."""
        for streets in choices:
            present = [rows for s in streets if len(rows := self._rows_of(s, locality, key))]
            if is_guess and locality.postcode is not None:  # a guess gets no leeway in that
                present = [r for r in present if (r["postcode"] == locality.postcode).any()]
            if is_guess and len(present) > 1:
                return SEVERAL
            if present:
                rows = np.concatenate(present) if len(present) > 1 else present[0]
                found = self._on_street(rows, address, locality.postcode)
                return found if locality.is_exact else _corrected(found)
        return NOT_FOUND

    def _rows_of(self, street: int, locality: Locality, key: int) -> np.ndarray:
        start, stop = self._starts[street : street + 2]
        rows = self._rows[start:stop]
        if locality.towns is not None:
            towns = self._town_of_row[start:stop]
            spans = [rows[slice(*towns.searchsorted((t, t + 1)))] for t in locality.towns]
            spans = [span for span in spans if len(span)] or spans[:1]
            rows = np.concatenate(spans) if len(spans) > 1 else spans[0]
        if locality.state is not None:
            rows = rows[np.isin(rows["state"], (0, locality.state))]
        if key:
            rows = rows[rows["key"] == key]
        if locality.postcode is not None and (rows["postcode"] != locality.postcode).any():
            near = self.localities.are_near(rows, locality.postcode)
            rows = rows if near.any() and _is_one_town(rows) and rows["town"][0] else rows[near]
        return rows

    def _on_street(self, rows: np.ndarray, address: Address, postcode: int | None) -> Found:
        """The row with the address's number, or else the nearest, or else the street's middle."""
        numbers = rows["number"]
        ends = (rows[numbers == n] for n in (address.number, address.last) if n != NO_NUMBER)
        if found := [same for same in ends if len(same)]:
            is_known = (found[0]["suffix"] == self._suffixes.get(_suffix_of(address), -1)).any()
            if len(found) > 1 and not is_known and _is_no_range(*found):
                return SEVERAL
            return self._at_number(found[0], address, postcode)
        if not _is_one_town(rows):
            return SEVERAL
        length = _metres_across(rows)
        numbered = rows[numbers != NO_NUMBER]
        if address.number != NO_NUMBER and len(numbered):
            gaps = np.abs(numbered["number"] - address.number)
            span = max(int(np.ptp(numbered["number"])), 1)
            reach = FARTHEST_NUMBER / max(length / span, _LEAST_METRES_PER_NUMBER)
            # Odd gaps cross the street, and come after all those on the same side.
            ranks = np.where(gaps <= max(reach, 2), gaps + gaps % 2 * (reach + 2), np.inf)
            if np.isfinite(ranks.min()):
                nearest = numbered[numbered["number"] == numbered["number"][ranks.argmin()]]
                return _one_of(nearest, "nearest_number")
        if length > SHORT_STREET:
            return NOT_FOUND
        offsets = np.hypot(*(rows[axis] - rows[axis].mean() for axis in ("lon", "lat")))
        return Found(int(rows["row"][offsets.argmin()]), "street")

    def _at_number(self, rows: np.ndarray, address: Address, postcode: int | None) -> Found:
        match = "exact"
        if postcode is not None:
            is_own = rows["postcode"] == postcode
            if is_own.any():
                rows = rows[is_own]
            else:
                match = "corrected"
        for suffix in (_suffix_of(address), address.suffix):
            if len(same := rows[rows["suffix"] == self._suffixes.get(suffix, -1)]):
                return _one_of(same, match)
        bare = rows[rows["suffix"] == self._suffixes.get("", -1)]
        return _one_of(bare if len(bare) else rows, "nearest_number")


def _suffix_of(address: Address) -> str:
    """The suffix with any range, which in Queens is a part of the number."""
    return address.suffix if address.last == NO_NUMBER else f"{address.suffix}-{address.last}"


def _is_no_range(first: np.ndarray, last: np.ndarray) -> bool:
    """Whether two numbers are too unlike and far apart, so that one is a unit: 12-100 Park Ave."""
    low, high = sorted((first["number"][0], last["number"][0]))
    return high > 2 * low and _metres_across(np.concatenate([first[:1], last[:1]])) > SAME_PLACE


def _corrected(found: Found) -> Found:
    return found._replace(match="corrected") if found.match == "exact" else found


def _is_one_town(rows: np.ndarray) -> bool:
    return all((rows[name] == rows[name][0]).all() for name in ("town", "state"))


def _one_of(rows: np.ndarray, match: str) -> Found:
    if len(rows) > 1 and _metres_across(rows) > SAME_PLACE:
        return SEVERAL
    return Found(int(rows["row"][0]), match)


def _metres_across(rows: np.ndarray) -> float:
    """The diagonal of the box around some rows."""
    lon, lat = rows["lon"], rows["lat"]
    return METRES_PER_DEGREE * hypot(np.ptp(lon) * cos(radians(lat[0])), np.ptp(lat))
