"""The words of addresses: street types, abbreviations, articles and the like."""

import csv
import re
import unicodedata
from collections import defaultdict
from collections.abc import Iterable, Mapping
from functools import cache
from importlib.resources import files

import pandas as pd

from geoknn.columns import find_column
from geoknn.validation import check_choice

_BESIDE_THE_STREET = ("suffix", "unit", "filler", "state")
KINDS = ("type", "direction", "qualifier", "name", "number", "article", *_BESIDE_THE_STREET)

_LIGATURES = str.maketrans({"œ": "oe", "æ": "ae", "’": "'", "\u2044": "/", "–": "-", "—": "-"})
_ACCENTS = re.compile(r"[\u0300-\u036f]")
_WORD = re.compile(r"[^\W_]+")
_ORDINAL = re.compile(r"(\d+)(?:st|nd|rd|th|e|er|ere|eme)")
_POSSESSIVE = re.compile(r"'s\b")


def plain(text: str) -> str:
    """Text in lower case, without accents."""
    text = text.casefold()
    if text.isascii():
        return text
    return _ACCENTS.sub("", unicodedata.normalize("NFKD", text)).translate(_LIGATURES)


class Words:
    """A vocabulary, from rows of a word, its kind, and its abbreviations between spaces.

    Attributes
    ----------
    spelt_out : dict
        The one form of each word that has several. Words that share an abbreviation, as saint and
        street do, share that form.
    """

    def __init__(self, rows: Iterable[Mapping[str, str]]) -> None:
        self.rows = list(rows)
        self.spelt_out: dict[str, str] = {}
        self._kinds: dict[str, set[str]] = defaultdict(set)
        for row in self.rows:
            check_choice("kind", row["kind"], KINDS)
            forms = _WORD.findall(plain(f"{row['word']} {row['abbreviations']}"))
            if forms and row["kind"] not in _BESIDE_THE_STREET:
                known = (self.spelt_out[form] for form in forms if form in self.spelt_out)
                self.spelt_out |= dict.fromkeys(forms, next(known, forms[0]))
            self._kinds[row["kind"]].update(forms)
        self._telling = set().union(*map(self.of_kind, ("type", "direction", "qualifier")))

    def of_kind(self, kind: str) -> set[str]:
        """Every form of the words of one kind."""
        return self._kinds[kind]

    def split(self, text: str) -> tuple[str, ...]:
        """The words of `plain` text, spelt out, with ordinals as numbers."""
        found = _WORD.findall(_POSSESSIVE.sub("s", text))
        return tuple(
            ordinal[1] if (ordinal := _ORDINAL.fullmatch(word)) else self.spelt_out.get(word, word)
            for word in found
        )

    def tells_apart(self, word: str) -> bool:
        """Whether a word makes another street of the same name, as avenue, north and 2 do."""
        return word in self._telling or not word.isalpha()

    def extended(self, table: pd.DataFrame) -> Words:
        """This vocabulary with a user's own rows."""
        names = ["word", "kind", "abbreviations"]
        columns = table[[find_column(table.columns, name) for name in names]]
        rows = columns.set_axis(names, axis=1).astype("string").fillna("").to_dict("records")
        return Words([*self.rows, *rows])


@cache
def default_words() -> Words:
    """The French and English words that ship with geoknn."""
    text = (files("geoknn.data") / "address_words.csv").read_text("utf-8")
    return Words(csv.DictReader(text.splitlines()))
