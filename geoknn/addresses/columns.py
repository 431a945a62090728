"""What the columns that are to be matched hold: numbers, streets, localities or keys."""

import re
from collections.abc import Collection
from dataclasses import dataclass, field

import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc

from geoknn.addresses.localities import LOCALITY
from geoknn.addresses.parsing import POSTCODE
from geoknn.addresses.words import Words, plain
from geoknn.errors import GeoKNNError, Option, sample_of
from geoknn.io.keys import Pairs, key_text

# What a name is about comes last in English, as in billing_zip, and first in French.
_NAMES = {
    "postcode": (r"post(al)? ?(code|cd)|zip ?(code)?( ?5)?|plz", r"code ?postal|cp"),
    "town": (
        r"((post(al)?)?(town|city)|municipality|locality|suburb|post ?comm)( ?name)?|place ?name",
        r"(nom|libelle)? ?(de la )?(commune|ville)",
    ),
    "state": (r"(state|province)( ?(name|code|abbr\w*))?", r"province"),
}
_OF_A_CODE = re.compile(r"\b(id|insee|fips|ancienne)\b|^code (?!postal)")
_SAMPLE = 500
_TYPED_SHARE = 0.2  # of a column of streets, this many at least have a known type


@dataclass
class AddressColumns:
    """One table's columns, by their part in an address."""

    number: list[str] = field(default_factory=list)  # and the suffix, where these stand apart
    street: list[str] = field(default_factory=list)  # which may hold a whole line
    postcode: list[str] = field(default_factory=list)
    town: list[str] = field(default_factory=list)
    state: list[str] = field(default_factory=list)
    key: list[str] = field(default_factory=list)  # others, which must be equal

    def of(self, role: str) -> list[str]:
        """The columns that have one of the roles above."""
        return getattr(self, role)

    def lines(self, table: pd.DataFrame) -> pa.Array:
        """Each row's number and street."""
        number = _joined(table[self.number], "-")
        street = _joined(table[self.street], " ")
        return pc.utf8_trim_whitespace(pc.binary_join_element_wise(number, street, " "))

    def text(self, table: pd.DataFrame, role: str) -> pa.Array:
        """Each row's postcode, town or state, or "" where that has no column."""
        return _joined(table[self.of(role)], " ")


def cell_text(cells: pd.Series) -> pa.Array:
    """A column as text, without the .0 that an export may add to numbers and postcodes."""
    return pc.replace_substring_regex(key_text(cells), r"^(\d+)[.,]0+$", r"\1")


def locality_columns(columns: Collection[str]) -> list[str]:
    """The columns whose names say that they hold a postcode, a town or a state."""
    return list(filter(_role_by_name, columns))


def address_columns(
    addresses: pd.DataFrame, register: pd.DataFrame, pairs: Pairs, words: Words
) -> tuple[AddressColumns, AddressColumns] | None:
    """The columns of both tables, or None if the keys are not street addresses."""
    roles = {name: _role(register[name], words) for _, names in pairs for name in names}
    if "street" not in roles.values():
        texts = [name for name, role in roles.items() if role == "text"]
        if not texts or "number" not in roles.values():
            return None
        roles[texts[0]] = "street"
    own = AddressColumns()
    known = AddressColumns()
    for left, right in pairs:
        role = _role_together({roles[name] for name in right})
        own.of(role).extend(left)
        for name in right:
            if role == "key" or roles[name] == "text":
                known.of(role).append(name)
            elif roles[name] == "suffix":
                known.number.append(name)
            else:
                known.of(roles[name]).append(name)
    _add_localities(known, register.columns)
    _add_localities(own, addresses.columns)
    return own, known


def _role_together(roles: set[str]) -> str:
    """The role of the column that is paired with some of the register's, which have these."""
    if roles == {"suffix"}:
        return "number"
    return next((role for role in ("street", "number", *LOCALITY) if role in roles), "key")


def _add_localities(columns: AddressColumns, names: Collection[str]) -> None:
    """Add those that `on` left out: named like the street's column, or else most plainly."""
    used = [name for listed in vars(columns).values() for name in listed]
    own_words = {word for name in used for word in _spaced(name).split()}
    for role in (role for role in LOCALITY if not columns.of(role)):
        others = {
            name: set(re.sub("|".join(_NAMES[role]), "", _spaced(name)).split())
            for name in names
            if name not in used and _role_by_name(name) == role
        }
        found = [name for name, words in others.items() if words & own_words]
        found = found or [name for name, words in others.items() if not words][:1] or list(others)
        if len(found) > 1:
            message = "Any of {} could hold the {}. Pair the right one in {}."
            raise GeoKNNError(message, sample_of(found), role, Option("on"))
        columns.of(role).extend(found)


def _spaced(column: str) -> str:
    """A column's name as plain words."""
    return " ".join(re.findall(r"[^\W_]+", plain(re.sub(r"(?<=[a-z])(?=[A-Z])", " ", str(column)))))


def _role_by_name(column: str) -> str | None:
    name = _spaced(column)
    if _OF_A_CODE.search(name) or re.search("(city|town) (state|zip)", name):  # or of several parts
        return None
    patterns = {role: rf"\b({last})$|^({first})\b" for role, (last, first) in _NAMES.items()}
    return next((role for role, pattern in patterns.items() if re.search(pattern, name)), None)


def _role(column: pd.Series, words: Words) -> str:
    """What a column of the register holds, by its name or else by a sample of its cells."""
    if role := _role_by_name(str(column.name)):
        return role
    cells = cell_text(column.iloc[:: max(len(column) // _SAMPLE, 1)]).to_pylist()
    filled = pd.Series([plain(cell) for cell in cells if cell], dtype=object)
    suffixes = "|".join(["[a-z]\\d?", "1/2", *words.of_kind("suffix")])
    if filled.empty or filled.str.fullmatch(suffixes).mean() > 0.5:
        return "suffix"
    if filled.str.fullmatch(POSTCODE).mean() > 0.9:
        return "text"
    if filled.str.fullmatch(rf"\d{{1,6}}\W?(\d*|{suffixes})").mean() > 0.5:
        return "number"
    types = words.of_kind("type")
    has_type = filled.map(lambda cell: not types.isdisjoint(words.split(cell)))
    return "street" if has_type.mean() >= _TYPED_SHARE else "text"


def _joined(columns: pd.DataFrame, separator: str) -> pa.Array:
    """Each row's cells that are not empty, with a separator between them."""
    nothing = pa.repeat("", len(columns))
    parts = [nothing, *(cell_text(cells) for _, cells in columns.items())]
    parts = [pc.if_else(pc.equal(part, ""), None, part) for part in parts]
    joined = pc.binary_join_element_wise(nothing, *parts, separator, null_handling="skip")
    return pc.utf8_ltrim(joined, separator)
