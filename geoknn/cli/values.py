"""From a flag's text to the value that its keyword takes. The library checks the values."""

import json
from argparse import ArgumentTypeError
from collections.abc import Callable
from datetime import date
from typing import Any


def number_or_word(text: str) -> Any:
    """A number, None for "none", or else the text, such as "auto"."""
    for kind in (int, float):
        try:
            return kind(text)
        except ValueError:
            continue
    return None if text.casefold() in ("none", "") else text


def names(text: str) -> list[str]:
    """``a,b``."""
    return [name.strip() for name in text.split(",") if name.strip()]


def numbers_or_word(text: str) -> Any:
    """``0,1``, or one word."""
    return tuple(map(number_or_word, text.split(","))) if "," in text else number_or_word(text)


def pairs_or_word(text: str, parse: Callable[[str], Any] = number_or_word) -> Any:
    """``rooms=500,age=20``, the same in JSON, or one word. `parse` reads each pair's value."""
    if text.startswith("{"):
        try:
            return json.loads(text)
        except ValueError as error:
            raise ArgumentTypeError(f"not valid JSON ({error})") from None
    if "=" not in text:
        return numbers_or_word(text) if "," in text else text
    pairs = (pair.rpartition("=") for pair in text.split(","))
    return {name.strip(): parse(value) for name, _, value in pairs}


def category(text: str) -> Any:
    """``cut=unordered``, ``cut=Fair,Good``, ``cut=Fair:1,Good:3``, JSON, or one word for all."""
    column, equals, listed = text.partition("=")
    if text.startswith("{") or not equals:
        return pairs_or_word(text)
    if "," not in listed:
        return {column: listed}
    numbered = all(":" in each for each in names(listed))
    return {column: pairs_or_word(listed.replace(":", "=")) if numbered else names(listed)}


def iso_date(text: str) -> date:
    """A day, written year first."""
    try:
        return date.fromisoformat(text)
    except ValueError:
        raise ArgumentTypeError(
            f"write {text!r} as a day, year first, such as 2025-06-30"
        ) from None
