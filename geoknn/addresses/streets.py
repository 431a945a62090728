"""Which of a register's streets a typed name may mean."""

import re
from collections import defaultdict
from collections.abc import Iterable, Iterator
from itertools import takewhile

from rapidfuzz import process
from rapidfuzz.distance import OSA

from geoknn.addresses.parsing import Phrase
from geoknn.addresses.words import Words

_SLIPS_FROM = (5, 12)  # letters in a name that may have one slip, and two
_END_LETTERS = 2  # a slip leaves one end of a name as it was, which narrows the search
_ROMAN_NUMERAL = re.compile(r"x{0,3}(ix|iv|v?i{0,3})")


def slips_allowed(name: str) -> int:
    """How many letters may be wrong, lacking, added or swapped in a name of this length."""
    return sum(len(name) >= letters for letters in _SLIPS_FROM)


def nearest_names(name: str, known: Iterable[str]) -> list[list[str]]:
    """The known names of which `name` may be a slip: a list for each number of slips."""
    most = slips_allowed(name)
    found = process.extract(name, list(known), scorer=OSA.distance, score_cutoff=most, limit=None)
    return [[each for each, slips, _ in found if slips == count] for count in range(most + 1)]


class Streets:
    """The distinct streets of a register, each known by its position in `phrases`."""

    def __init__(self, phrases: list[Phrase], words: Words) -> None:
        self._words = words
        self._types = words.of_kind("type")
        self._articles = words.of_kind("article")
        self._vocabulary = {word for phrase in phrases for word in phrase}
        self._telling = [w for row in words.rows if words.tells_apart(w := row["word"])]
        self._spellings: dict[tuple[str, str], list[int]] = defaultdict(list)
        self._by_end: dict[tuple[Phrase, str], dict[str, list[int]]] = defaultdict(dict)
        for street, phrase in enumerate(phrases):
            short = self._without_articles(phrase)
            for key in {
                ("whole", "".join(phrase)),
                ("short", "".join(short)),
                *self._shortened(short),
            }:
                self._spellings[key].append(street)
            frame, name = self._frame_and_name(short)
            for end in _ends(name):
                self._by_end[frame, end].setdefault(name, []).append(street)

    def same(self, typed: Phrase) -> list[list[int]]:
        """The streets of this name, with its articles and then whatever their articles."""
        keys = ("whole", "".join(typed)), ("short", "".join(self._without_articles(typed)))
        return [self._spellings[key] for key in keys if key in self._spellings]

    def similar(self, typed: Phrase) -> list[list[int]]:
        """The streets of which a name may be a slip or a part, in lists from the likeliest."""
        typed = tuple(map(self._with_slip_mended, typed))
        if same := self.same(typed):
            return same
        short = self._without_articles(typed)
        keys = [("no type", "".join(short)), ("ends", "".join(short))]
        frame, name = self._frame_and_name(short)
        names: dict[str, list[int]] = {}
        for end in _ends(name):
            names |= self._by_end.get((frame, end), {})
        slips = ([s for each in found for s in names[each]] for found in nearest_names(name, names))
        return [*filter(None, [*map(self._spellings.get, keys), *slips])]

    def by_surname(self, typed: Phrase) -> list[list[int]]:
        """The streets of which a name is the end, as avenue Bizot is of avenue Michel Bizot."""
        found = self._spellings.get(("surname", "".join(self._without_articles(typed))))
        return [found] if found else []

    def _shortened(self, words: Phrase) -> Iterator[tuple[str, str]]:
        """A street as people shorten it: with no type, with initials, or with no middle name."""
        if len(words) > 1 and words[0] in self._types:
            yield "no type", "".join(words[1:])
        elif len(words) > 1 and words[-1] in self._types and words[-2] not in self._types:
            yield "no type", "".join(words[:-1])
        names = [at for at, word in enumerate(words) if not self._words.tells_apart(word)]
        if len(names) > 1:
            yield "ends", "".join(w[0] if at in names[:-1] else w for at, w in enumerate(words))
        if len(names) > 1 and names[0] == 1 and words[0] in self._types:
            for at in takewhile(lambda at: at - 1 in names, range(2, len(words))):
                yield "surname", "".join((words[0], *words[at:]))
        if len(names) > 2:
            yield "ends", "".join(w for at, w in enumerate(words) if at not in names[1:-1])

    def _without_articles(self, words: Phrase) -> Phrase:
        short = tuple(word for word in words if word not in self._articles)
        return words if self._types.issuperset(short) else short  # D Street is not L Street

    def _frame_and_name(self, words: Phrase) -> tuple[Phrase, str]:
        """The words that must be right, such as avenue, north or XIV, and the rest run together."""
        frame = tuple(w for w in words if self._words.tells_apart(w) or _ROMAN_NUMERAL.fullmatch(w))
        return frame, "".join(word for word in words if word not in frame)

    def _with_slip_mended(self, word: str) -> str:
        """A word such as "avenu" or "stret" as the one that it stands for."""
        if word in self._vocabulary or len(word) < 4 or self._words.tells_apart(word):
            return word
        found = process.extractOne(word, self._telling, scorer=OSA.distance, score_cutoff=1)
        return self._words.spelt_out[found[0]] if found and len(found[0]) > 3 else word


def _ends(name: str) -> tuple[str, str]:
    return f"<{name[:_END_LETTERS]}", f"{name[-_END_LETTERS:]}>"
