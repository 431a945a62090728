"""A register's postcodes, towns and states, and which of them a typed address means."""

from collections import defaultdict
from collections.abc import Hashable
from math import cos, radians
from typing import NamedTuple

import numpy as np
import pyarrow as pa

from geoknn.addresses.parsing import Address, AddressParser, Phrase, postcode_key
from geoknn.addresses.streets import nearest_names
from geoknn.addresses.words import plain
from geoknn.arrays import Flags
from geoknn.geometry.crs import METRES_PER_DEGREE

LOCALITY = ("postcode", "town", "state")

_POSTCODE_MARGIN = 500  # metres; people give the next postcode for a street on a border


class Locality(NamedTuple):
    """Where an address may be, in the register's codes. None is anywhere."""

    postcode: int | None
    towns: frozenset[int] | None
    state: int | None
    is_exact: bool = True


class Codes[Value: Hashable](dict[Value, int]):
    """A number for each distinct value."""

    def add(self, value: Value) -> int:
        """A value's number, which is the next one if it is new."""
        return self.setdefault(value, len(self))


class Localities:
    """It is given the register's lines one by one, and then its columns. The code 0 is for none."""

    def __init__(self, parser: AddressParser) -> None:
        self._parser = parser
        self._codes = {part: Codes({"": 0}) for part in LOCALITY}
        self._postcodes, self._towns, self._states = self._codes.values()
        self._towns_of: dict[int, set[int]] = defaultdict(set)
        self._postcodes_of: dict[int, set[str]] = defaultdict(set)

    def read_line(self, address: Address) -> tuple[int, int, int]:
        """The codes of a register's line, which may name its town before the postcode."""
        after, state = self._parser.without_state(address.after_street)
        names = [name for name in map(self._town_key, after) if len(name) > 2]
        town = "".join(address.town) or "".join(names[-1:])
        return self._postcodes.add(address.postcode), self._towns.add(town), self._states.add(state)

    def read_columns(self, rows: np.ndarray, columns: list[pa.Array]) -> None:
        """Fill in the rows' codes, and find each postcode's towns and the box around it."""
        keys = postcode_key, lambda text: self._town_key(self._split(text)), self._parser.state_code
        for (part, codes), cells, key in zip(self._codes.items(), columns, keys, strict=True):
            if 2 * np.count_nonzero(rows[part]) < len(rows):  # then they were parts of streets
                rows[part] = 0
                for text in list(codes)[1:]:
                    del codes[text]
            distinct = cells.dictionary_encode()
            given = [codes.add(key(text)) for text in distinct.dictionary.to_pylist()]
            of_row = np.array(given, np.int32)[distinct.indices]
            rows[part] = np.where(of_row > 0, of_row, rows[part])
        postcodes = list(self._postcodes)
        for pair in np.unique(rows["postcode"].astype(np.int64) << 32 | rows["town"]).tolist():
            postcode, town = divmod(pair, 1 << 32)
            self._towns_of[postcode].add(town)
            self._postcodes_of[town].add(postcodes[postcode])
        self._boxes = np.tile([np.inf, -np.inf], (len(postcodes), 2, 1))
        for axis, name in enumerate(("lon", "lat")):
            np.minimum.at(self._boxes[:, axis, 0], rows["postcode"], rows[name])
            np.maximum.at(self._boxes[:, axis, 1], rows["postcode"], rows[name])

    def has(self, part: str) -> bool:
        """Whether the register gives its addresses this part of a `LOCALITY`."""
        return len(self._codes[part]) > 1

    def has_town(self, words: Phrase) -> bool:
        """Whether these words name one of the register's towns."""
        names = [words, *self._parser.without_state([words])[0]]
        return any(self._towns.get(self._town_key(name)) for name in names)

    def unchecked(self, address: Address, where: tuple[str, ...]) -> list[str]:
        """The parts that an address gives and the register does not."""
        after, state = self._parser.without_state(address.after_street)
        postcode = address.postcode or self._parser.district([*after, self._split(where[1])])
        town = address.town or any(self._town_key(p) for p in after if self._parser.is_place(p))
        given = zip(LOCALITY, where, (postcode, town, state), strict=True)
        return [part for part, *found in given if any(found) and not self.has(part)]

    def find(
        self, where: tuple[str, ...], postcode: str, town: Phrase, after: tuple[Phrase, ...]
    ) -> Locality | None:
        """Where an address may be, or None if it names a place that the register lacks.

        `where` is from its columns, and the rest from its line.
        """
        after, state = self._without_state(after)
        in_column, beside_town = self._without_state((self._split(where[1]) or town,))
        state = self._parser.state_code(where[2]) or state or beside_town
        in_state = self._states.get(state, -1) if state and self.has("state") else None
        postcode = (postcode_key(where[0]) or postcode) if self.has("postcode") else ""
        code = self._postcodes.get(postcode) if postcode else None
        towns = None if code is None else frozenset(self._towns_of[code])
        stated = [each for each in in_column if self._town_key(each)]
        if self.has("town"):
            names = [each for each in (*after, *stated) if self._town_key(each)]
            # With no postcode, Montreuil in "Montreuil, Paris" could be a district or a town.
            first = next(filter(self._parser.is_place, names), None)
            if code is None and first and not self.has_town(first):
                return None
            called = (self._towns_called(self._town_key(each), towns) for each in stated or names)
            named = next(filter(None, called), None)
            if not named and (stated or (names and code is None)):
                return None
            towns = named or towns
        if code is not None:
            return Locality(code, towns, in_state)
        own = {each for town in towns or () for each in self._postcodes_of[town] if each}
        if postcode:  # 75116 and a firm's 75181 are still Paris, but 97201 is not Portland, Maine
            is_like = any((len(each), each[:2]) == (len(postcode), postcode[:2]) for each in own)
            return Locality(None, towns, in_state, is_exact=False) if is_like else None
        if len(own) > 1 and (district := self._parser.district([*after, *stated])):
            ending = [each for each in own if each.endswith(district.zfill(2))]
            return Locality(self._postcodes[min(ending)], towns, in_state) if ending else None
        return Locality(None, towns, in_state)

    def are_near(self, rows: np.ndarray, postcode: int) -> Flags:
        """Which rows lie in or just outside the box around a postcode."""
        (west, east), (south, north) = self._boxes[postcode].tolist()
        up = _POSTCODE_MARGIN / METRES_PER_DEGREE
        across = up / cos(radians(south))
        lon, lat = rows["lon"], rows["lat"]
        in_longitude = (lon > west - across) & (lon < east + across)
        return in_longitude & (lat > south - up) & (lat < north + up)

    def _without_state(self, phrases: tuple[Phrase, ...]) -> tuple[tuple[Phrase, ...], str]:
        """A town such as Hampton Court or Le Mont only seems to end in CT or MT."""
        rest, state = self._parser.without_state(phrases)
        is_town = state and self._towns.get(self._town_key(phrases[-1])) and len(phrases[-1]) > 1
        return (phrases, "") if is_town else (rest, state)

    def _split(self, text: str) -> Phrase:
        return self._parser.words.split(plain(text))

    def _town_key(self, words: Phrase) -> str:
        return "".join(self._parser.town(words))

    def _towns_called(self, name: str, likely: frozenset[int] | None) -> frozenset[int]:
        """The towns that a name means: in full, cut short, or misspelt."""
        if name in self._towns:
            return frozenset([self._towns[name]])
        if likely is None:  # with no postcode to confirm it, a like name is another town's
            return frozenset()
        known = {each: code for each, code in self._towns.items() if code and code in likely}
        found = [each for each in known if len(name) > 3 and each.startswith(name)]
        found = found or next(filter(None, nearest_names(name, known)), [])
        return frozenset(known[each] for each in found)
