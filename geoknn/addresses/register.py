"""A register of addresses, and the search for one typed address in it."""

from collections import defaultdict
from collections.abc import Hashable, Iterable, Iterator
from functools import cache
from math import cos, hypot, radians
from typing import NamedTuple

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from geoknn.addresses.parsing import NO_NUMBER, Address, AddressParser, Phrase, postcode_key
from geoknn.addresses.streets import Streets, nearest_names
from geoknn.addresses.words import plain
from geoknn.arrays import Floats, Integers
from geoknn.geometry.crs import METRES_PER_DEGREE

SAME_PLACE = 100  # metres; a building's doors and its parcel's middle lie within this
SHORT_STREET = 200  # metres from end to end
FARTHEST_NUMBER = 150  # metres that a missing number may be expected to lie from the one taken
_POSTCODE_MARGIN = 500  # metres; people give the next postcode for a street on a border
_LEAST_METRES_PER_NUMBER = 1

_LEADING_NUMBER = r"(?s)^(?P<number>\d{1,6})(?P<rest>[\s,-].*)"
_ROW = np.dtype(
    [
        *((name, "i4") for name in ("row", "number", "suffix", "postcode", "town", "key")),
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


class _Locality(NamedTuple):
    postcode: int | None
    towns: frozenset[int] | None  # None is any


class _Codes(dict[Hashable, int]):
    """A number for each distinct value."""

    def of(self, values: Iterable[Hashable]) -> Integers:
        return np.array([self.setdefault(value, len(self)) for value in values], np.int32)


class Register:
    """Known addresses, from each one's line, postcode, town, place, and code for other keys.

    Attributes
    ----------
    irregular : ndarray
        The rows whose lines are not just a number and a name, and so may have been misread.
    """

    def __init__(
        self,
        parser: AddressParser,
        lines: pa.Array,
        postcodes: pa.Array,
        towns: pa.Array,
        keys: Integers,
        places: Floats,
    ) -> None:
        self.parser = parser
        self._suffixes, self._postcodes, self._towns = _Codes(), _Codes({"": 0}), _Codes({(): 0})
        rows = np.empty(len(lines), _ROW)
        rows["row"], rows["key"] = np.arange(len(lines)), keys
        rows["lon"], rows["lat"] = places.T
        streets = _Codes()
        street = self._read_lines(lines, rows, streets)
        for name, cells, codes, key in (
            ("postcode", postcodes, self._postcodes, postcode_key),
            ("town", towns, self._towns, self._town_key),
        ):
            if 2 * np.count_nonzero(rows[name]) < len(rows):  # then they were parts of streets
                rows[name] = 0
                for text in list(codes)[1:]:
                    del codes[text]
            distinct = cells.dictionary_encode()
            given = codes.of(map(key, distinct.dictionary.to_pylist()))[distinct.indices]
            rows[name] = np.where(given > 0, given, rows[name])
        has_digits = np.array([not "".join(words).isalpha() for words in streets])  # type: ignore[arg-type]
        self.irregular = np.flatnonzero((rows["number"] == NO_NUMBER) | has_digits[street])
        order = np.lexsort((rows["town"], street))
        self._rows = rows[order]
        self._town_of_row = self._rows["town"].copy()
        self._starts = np.searchsorted(street[order], np.arange(len(streets) + 1))
        self._streets = Streets(list(streets), parser.words)  # type: ignore[arg-type]
        self._describe_postcodes(rows)
        self._town_names = {"".join(name): code for name, code in self._towns.items() if code}  # type: ignore[arg-type]
        self._similar = cache(self._streets.similar)
        self._locality = cache(self._find_locality)

    @property
    def has_localities(self) -> bool:
        """Whether it says which postcode or town each address is in."""
        return len(self._postcodes) > 1 or len(self._towns) > 1

    def find(self, address: Address, postcode: str, town: str, key: int) -> Found:
        """The row for an address. `postcode` and `town` are from its other columns, or empty."""
        postcode = postcode_key(postcode) or address.postcode
        named = self._town_key(town) or address.town
        readings = [
            (street, locality)
            for street, after in self._readings(address)
            if (locality := self._locality(postcode, named, after))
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
        for street, locality in readings[:1]:
            # A surname alone may be another street's, so all else must be right.
            found = self._among(self._streets.by_surname(street), address, locality, key, True)
            if found.match == "exact" and locality.postcode is not None:
                return _corrected(found)
        return NOT_FOUND

    def _read_lines(self, lines: pa.Array, rows: np.ndarray, streets: _Codes) -> Integers:
        """Fill in what the lines say, and give each one's street."""
        # Lines that differ only in their first number are parsed once, as number 1.
        parts = pc.extract_regex(lines, _LEADING_NUMBER)
        rest, number = (pc.struct_field(parts, name) for name in ("rest", "number"))
        forms = pc.coalesce(pc.utf8_replace_slice(rest, 0, 0, "1"), lines).dictionary_encode()

        def numbered(each: Address) -> tuple[int, ...]:
            texts = _suffix_of(each), each.postcode, each.town, each.street
            tables = self._suffixes, self._postcodes, self._towns, streets
            return each.number, *(
                t.setdefault(x, len(t)) for t, x in zip(tables, texts, strict=True)
            )

        parsed = (self._with_town(self.parser.parse(each.as_py())) for each in forms.dictionary)
        codes = np.fromiter(map(numbered, parsed), np.dtype((np.int32, 5)))[forms.indices]
        rows["number"], rows["suffix"], rows["postcode"], rows["town"], street = codes.T
        leading = np.asarray(number.cast("int32").fill_null(NO_NUMBER))
        rows["number"] = np.where(leading == NO_NUMBER, rows["number"], leading)
        return street

    def _with_town(self, address: Address) -> Address:
        """A register's own line may name its town before the postcode, as in Britain."""
        names = [
            name for name in map(self.parser.town, address.after_street) if len("".join(name)) > 2
        ]
        return address._replace(town=names[-1]) if names and not address.town else address

    def _describe_postcodes(self, rows: np.ndarray) -> None:
        """Find each postcode's towns, and the box around its addresses."""
        self._towns_of: dict[int, set[int]] = defaultdict(set)
        for pair in np.unique(rows["postcode"].astype(np.int64) << 32 | rows["town"]).tolist():
            self._towns_of[pair >> 32].add(pair & 0xFFFFFFFF)
        self._boxes = np.tile([np.inf, -np.inf], (len(self._postcodes), 2, 1))
        for axis, name in enumerate(("lon", "lat")):
            np.minimum.at(self._boxes[:, axis, 0], rows["postcode"], rows[name])
            np.maximum.at(self._boxes[:, axis, 1], rows["postcode"], rows[name])

    def _town_key(self, text: str) -> Phrase:
        return self.parser.town(self.parser.words.split(plain(text)))

    def _readings(self, address: Address) -> Iterator[tuple[Phrase, tuple[Phrase, ...]]]:
        """The street and what follows it: as typed, then with a comma too many or too few."""
        words, after = address.street, address.after_street
        yield words, after
        if after:
            yield words + after[0], after[1:]
        vocabulary = self.parser.words
        for end in range(len(words) - 1, 0, -1):
            street, rest = words[:end], words[end:]
            has_ended = end > 1 and street[-1] in vocabulary.of_kind("type")
            has_ended &= street[0] not in vocabulary.of_kind("type")
            is_town = "".join(self.parser.town(rest)) in self._town_names
            is_town &= rest[0] not in vocabulary.of_kind("article")
            is_town &= street[-1] not in vocabulary.of_kind("article")
            if is_town or (has_ended and not any(map(vocabulary.tells_apart, rest))):
                yield street, (rest, *after)

    def _find_locality(
        self, postcode: str, town: Phrase, after: tuple[Phrase, ...]
    ) -> _Locality | None:
        """Where an address may be, or None if it names a place that the register lacks."""
        code = self._postcodes.get(postcode) if postcode else None
        towns = None if code is None else frozenset(self._towns_of[code])
        is_foreign = bool(postcode) and code is None and len(self._postcodes) > 1
        if not self._town_names:
            return None if is_foreign else _Locality(code, None)
        names = [town] if town else [name for name in map(self.parser.town, after) if name]
        if named := next(filter(None, (self._towns_called(name, towns) for name in names)), None):
            return _Locality(code, named)
        if is_foreign or town or (names and code is None):
            return None
        return _Locality(code, towns)

    def _towns_called(self, name: Phrase, likely: frozenset[int] | None) -> frozenset[int]:
        """The towns that a name means: in full, with a state's code, cut short, or misspelt."""
        for text in ("".join(name), "".join(name[:-1]) if len(name[-1]) == 2 else ""):
            if text in self._town_names:
                return frozenset([self._town_names[text]])
        text = "".join(name)
        if likely is None:  # with no postcode to confirm it, a like name is another town's
            return frozenset()
        known = {each: code for each, code in self._town_names.items() if code in likely}
        found = [each for each in known if len(text) > 3 and each.startswith(text)]
        found = found or next(filter(None, nearest_names(text, known)), [])
        return frozenset(known[each] for each in found)

    def _among(
        self,
        choices: list[list[int]],
        address: Address,
        locality: _Locality,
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
                return self._on_street(rows, address, locality.postcode)
        return NOT_FOUND

    def _rows_of(self, street: int, locality: _Locality, key: int) -> np.ndarray:
        start, stop = self._starts[street : street + 2]
        rows = self._rows[start:stop]
        if locality.towns is not None:
            towns = self._town_of_row[start:stop]
            spans = [rows[slice(*towns.searchsorted((t, t + 1)))] for t in locality.towns]
            spans = [span for span in spans if len(span)] or spans[:1]
            rows = np.concatenate(spans) if len(spans) > 1 else spans[0]
        if key:
            rows = rows[rows["key"] == key]
        if locality.postcode is not None and (rows["postcode"] != locality.postcode).any():
            (west, east), (south, north) = self._boxes[locality.postcode].tolist()
            up = _POSTCODE_MARGIN / METRES_PER_DEGREE
            across = up / cos(radians(south))
            lon, lat = rows["lon"], rows["lat"]
            near = (lon > west - across) & (lon < east + across)
            near &= (lat > south - up) & (lat < north + up)
            rows = rows if near.any() and _is_one_town(rows) and rows["town"][0] else rows[near]
        return rows

    def _on_street(self, rows: np.ndarray, address: Address, postcode: int | None) -> Found:
        """The row with the address's number, or else the nearest, or else the street's middle."""
        numbers = rows["number"]
        for number in (address.number, address.last):
            if number != NO_NUMBER and len(same := rows[numbers == number]):
                return self._at_number(same, address, postcode)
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
            rows, match = (rows[is_own], match) if is_own.any() else (rows, "corrected")
        for suffix in (_suffix_of(address), address.suffix):
            if len(same := rows[rows["suffix"] == self._suffixes.get(suffix, -1)]):
                return _one_of(same, match)
        bare = rows[rows["suffix"] == self._suffixes.get("", -1)]
        return _one_of(bare if len(bare) else rows, "nearest_number")


def _suffix_of(address: Address) -> str:
    """The suffix with any range, which in Queens is a part of the number."""
    return address.suffix if address.last == NO_NUMBER else f"{address.suffix}-{address.last}"


def _corrected(found: Found) -> Found:
    return found._replace(match="corrected") if found.match == "exact" else found


def _is_one_town(rows: np.ndarray) -> bool:
    return bool((rows["town"] == rows["town"][0]).all())


def _one_of(rows: np.ndarray, match: str) -> Found:
    if len(rows) > 1 and _metres_across(rows) > SAME_PLACE:
        return SEVERAL
    return Found(int(rows["row"][0]), match)


def _metres_across(rows: np.ndarray) -> float:
    """The diagonal of the box around some rows."""
    lon, lat = rows["lon"], rows["lat"]
    return METRES_PER_DEGREE * hypot(np.ptp(lon) * cos(radians(lat[0])), np.ptp(lat))
