"""A typed line as its number, street, postcode and town."""

import re
from collections.abc import Iterable
from typing import NamedTuple

from geoknn.addresses.words import Words, plain

type Phrase = tuple[str, ...]
"""Words as `Words.split` gives them."""

NO_NUMBER = -1

POSTCODE = r"\d{5}(?:-\d{4})?|[a-z]{1,2}\d[a-z\d]? ?\d[a-z]{2}|[a-z]\d[a-z] ?\d[a-z]\d"
"""France's, the United States', Britain's and Canada's, among others."""

# Fewer digits could be a house number or a year, so they count only after a comma.
_POSTCODE_IN_LINE = re.compile(
    rf"(?<=[\s,;(-])(?:{POSTCODE})\b|(?<=, )(?:\d\d \d{{3}}|\d{{4}})(?= [a-z]{{3}}|$)"
)
_LETTER = re.compile(r"([a-z])[\s.,]")
_BREAK = re.compile(r"[,;\n()]|/(?!\d)| - ")


class Address(NamedTuple):
    """The parts of a line. Its unit, such as an apartment, is left out."""

    number: int
    suffix: str  # "b" for 12 B and for 12 bis
    last: int  # the end of a range, as 14 is in 12-14
    street: Phrase
    after_street: tuple[Phrase, ...]  # each may be a town, a district or a building
    postcode: str
    town: Phrase  # what follows the postcode


class AddressParser:
    """Reads lines with one vocabulary. The register's lines and the user's are read alike."""

    def __init__(self, words: Words) -> None:
        self.words = words
        self._types = words.of_kind("type")
        self._leading_types = self._types - {words.spelt_out["st"]}  # which there is a saint
        self._nameless = self._types | words.of_kind("direction") | words.of_kind("article")
        suffixes, units = (_any_of(words.of_kind(kind)) for kind in ("suffix", "unit"))
        self._unit = re.compile(
            rf"(?<=.)#\s*[^\s,]*|\b\d+(?:st|nd|rd|th|e|er|eme) (?:{units})\b(?! [a-z])"
            rf"|\b(?:{units})\b\.?\s*#?\s*(?:[a-z]?\d[^\s,]*|[a-z](?=\s*(?:,|$|\d)))"
        )
        suffix = rf"[\s,-]*(?:{suffixes})\b|-?[a-z]\d?\b(?!')|[\s-]1/2"
        self._leading_unit = re.compile(  # but #100 42 St has none
            rf"^(?:#|(?:{units})\b[.\s#]*)\s*[a-z]?\d+[a-z]?[\s,/-]+"
            rf"(?=\d+[a-z]?[\s,-]+(?!(?:{_any_of(self._types)})\.?(?:,|$))\w)"
        )
        # With only a space, the second number may be the street's name: 100 42 St.
        between = r"(?:\s*(?:[-/&,]|(?:a|au|et|to|and)\b)\s*|\s+(?=\d+ [a-z]+[^\w,]+[a-z]{3}))"
        self._number = re.compile(
            rf"(?<![^\s,;°#(])(?:no)?(?P<number>\d{{1,6}})(?P<suffix>{suffix})?"
            rf"(?:{between}(?P<last>\d{{1,6}})(?:{suffix})?)*"
            r"(?:[\s,.:-]+|$)"
        )
        self._number_and_type = re.compile(rf"^(\d+)((?:{_any_of(self._types, 3)})\b)")
        self._states: dict[Phrase, str] = {}
        self._state_codes: set[Phrase] = set()
        for row in (row for row in words.rows if row["kind"] == "state"):
            name = plain(row["word"])
            codes = plain(row["abbreviations"]).split()
            self._states |= dict.fromkeys(map(words.split, [name, *codes]), [*codes, name][0])
            self._state_codes.update(map(words.split, codes))

    def parse(self, line: str) -> Address:
        """The parts of a line, such as "12 bis, bd St-Michel, bât. A, 75005 Paris"."""
        text, postcode, town = self._without_postcode(plain(line).strip())
        text = self._leading_unit.sub("", text)
        text = self._number_and_type.sub(r"\1 \2", self._unit.sub(",", text))
        for found in self._number.finditer(text):
            before = self._phrases(text[: found.start()])
            after = self._phrases(text[found.end() :])
            is_apart = not before or text[: found.start()].rstrip().endswith((",", ";"))
            names_street = bool(before) and not self._types.isdisjoint(before[-1])
            if after and (not names_street or (is_apart and self._has_type(after[0]))):
                phrases = after
            elif before and self._has_name(before[-1]) and self._ends_phrase(text, found):
                phrases = [before[-1], *after]  # the number comes last, as in Belgium
            else:
                continue
            suffix = (found["suffix"] or "").strip(" ,-")
            street, *rest = phrases
            letter = phrases is after and _LETTER.match(text, found.end())
            if letter and not suffix and self._is_suffix(letter[1], street[1:]):
                suffix = letter[1]
                street = street[1:]
            number = int(found["number"])
            last = int(found["last"] or NO_NUMBER)
            # 12/100 Park Ave is a unit and a number, but 12/14 rue d'Aix is a range.
            if (
                "/" in found[0]
                and last > number
                and (street[-1] in self._types or street[0] not in self._leading_types)
            ):
                number = last
                last = NO_NUMBER
                suffix = ""
            suffix = suffix[0] if suffix.isalpha() else suffix
            return Address(number, suffix, last, street, tuple(rest), postcode, town)
        return self._with_no_digits(self._phrases(text), postcode, town)

    def town(self, words: Iterable[str]) -> Phrase:
        """A town's name, without its district's number or its country."""
        ignored = self.words.of_kind("filler"), self.words.of_kind("article")
        return tuple(w for w in words if not (w.isdigit() or w in ignored[0] or w in ignored[1]))

    def state_code(self, text: str) -> str:
        """One spelling for a state, whether it is named or abbreviated."""
        words = self.words.split(plain(text))
        return self._states.get(words, "".join(words))

    def without_state(self, phrases: Iterable[Phrase]) -> tuple[tuple[Phrase, ...], str]:
        """What follows a street, apart from the state that may end it; and that state's code."""
        *rest, last = [p for p in phrases if not self.words.of_kind("filler").issuperset(p)] or [()]
        if rest and last in self._states:  # by itself, Washington is a town
            return tuple(rest), self._states[last]
        if last[-1:] in self._state_codes:
            return tuple(filter(None, (*rest, last[:-1]))), self._states[last[-1:]]
        return tuple(filter(None, (*rest, last))), ""

    def district(self, phrases: Iterable[Phrase]) -> str:
        """The number in Paris 20e or in 3e arrondissement, but not in Cedex 04; or else ""."""
        numbered = (p for p in phrases if len(p) > 1 and "cedex" not in p and self.is_place(p))
        return next((w for p in numbered for w in p if w.isdigit() and len(w) < 3), "")

    def is_place(self, words: Phrase) -> bool:
        """Whether words after a street could be a town, unlike Résidence Mozart or rear unit."""
        return words[0] not in self._leading_types and self.words.of_kind("unit").isdisjoint(words)

    def _without_postcode(self, text: str) -> tuple[str, str, Phrase]:
        for found in reversed(list(_POSTCODE_IN_LINE.finditer(text))):
            before = text[: found.start()]
            after = self._phrases(text[found.end() :])
            is_house_number = after and after[0][-1] in self._types and not re.search(r"\d", before)
            if not is_house_number:
                return before, postcode_key(found[0]), self.town(after[0] if after else ())
        return text, "", ()

    def _with_no_digits(self, phrases: list[Phrase], postcode: str, town: Phrase) -> Address:
        """A street alone, or a number in words, as in One Kendall Square."""
        start = next((at for at, each in enumerate(phrases) if self._has_type(each)), 0)
        street, *rest = phrases[start:] or [()]
        number = NO_NUMBER
        if street and street[0].isdigit() and self._has_name(street[1:]):
            number = int(street[0])
            street = street[1:]
        return Address(number, "", NO_NUMBER, street, tuple(rest), postcode, town)

    def _is_suffix(self, letter: str, street: Phrase) -> bool:
        """Whether a letter by itself is a suffix, as in 12 B rue d'Aix, and not in 12 E Main St."""
        if not self._has_name(street):
            return False
        word = self.words.spelt_out.get(letter, letter)
        if word not in self._nameless or street[0] in self._leading_types:
            return True
        return word in self._types and street[-1] in self._types and street[0] not in self._nameless

    def _phrases(self, text: str) -> list[Phrase]:
        return [words for part in _BREAK.split(text) if (words := self.words.split(part))]

    def _has_type(self, words: Phrase) -> bool:
        return not self._types.isdisjoint(words)

    def _has_name(self, words: Phrase) -> bool:
        return not self._nameless.issuperset(words)

    @staticmethod
    def _ends_phrase(text: str, found: re.Match[str]) -> bool:
        return found.end() == len(text) or "," in found[0]


def postcode_key(text: str) -> str:
    """A postcode without spaces, the zeros that spreadsheets drop, or the end of a ZIP+4."""
    return re.sub(r"^0+|\s|-\d{4}$", "", plain(text).strip())


def _any_of(words: Iterable[str], shortest: int = 1) -> str:
    return "|".join(sorted((w for w in words if len(w) >= shortest), key=lambda w: (-len(w), w)))
