"""Errors, and notices that reach the user once however many blocks a job takes.

A message that names an option is a template with a ``{}`` for each of its parts, as in `logging`.
Python words an `Option` as a keyword, and the command line as a flag. Users' text goes into such a
message only as a part, never through an f-string, since it may hold braces.
"""

import sys
import warnings
from collections import Counter
from collections.abc import Callable, Collection, Iterable, Iterator
from contextlib import contextmanager
from contextvars import ContextVar
from difflib import get_close_matches
from importlib import import_module
from traceback import walk_stack
from types import ModuleType
from typing import Any, NamedTuple, SupportsIndex


class Option(NamedTuple):
    """An option that a message names, and perhaps a value for it."""

    name: str
    value: object = ...

    def __str__(self) -> str:
        return self.name if self.value is ... else f"{self.name}={self.value!r}"


class Column(NamedTuple):
    """A column, as the subject of a message."""

    name: object

    def __str__(self) -> str:
        return f"Column {self.name!r}"


class Message(NamedTuple):
    """A sentence that is not yet worded for Python or for the command line."""

    template: str
    parts: tuple[object, ...]

    def worded(self, spell: Callable[[Option], str] = str, count: int = 0) -> str:
        """The text, with each option as `spell` writes it, and with `count` for ``{count}``."""
        text = self.template.replace("{count}", f"{count:,}") if count else self.template
        parts = [spell(part) if isinstance(part, Option) else part for part in self.parts]
        return text.format(*parts) if parts else text


class GeoKNNError(ValueError):
    """Bad input. The message names the cause and the remedy.

    Parameters
    ----------
    template : str
        The message, with a ``{}`` for each of `parts`.
    *parts : object
        The options, columns and values that it names.
    column, row : optional
        Where the fault is.

    Attributes
    ----------
    option : str or None
        The first option that the message names.
    column : hashable or None
        The column at fault.
    row : int or None
        The first row at fault, counting from 1.
    file : str or None
        The file at fault.

    Examples
    --------
    >>> import geoknn
    >>> try:
    ...     geoknn.GeoKNNRegressor(kernel="round").fit([[2.35, 48.86]], [1])
    ... except geoknn.GeoKNNError as error:
    ...     print(error.option)
    kernel
    """

    file: str | None = None
    role: str | None = None  # what a command has the file for, such as "at"

    def __init__(self, template: str, *parts: object, column: Any = None, row: int | None = None):
        self.message = Message(template, parts)
        self.option = next((part.name for part in parts if isinstance(part, Option)), None)
        self.column = next((part.name for part in parts if isinstance(part, Column)), column)
        self.row = row
        super().__init__(self.message.worded())

    def __str__(self) -> str:
        return f"{self.file}: {self.args[0]}" if self.file else self.args[0]


class GeoKNNWarning(UserWarning):
    """Something worth knowing about a result that was still produced.

    Examples
    --------
    To stop at the first notice:

    >>> import warnings
    >>> with warnings.catch_warnings(action="error", category=GeoKNNWarning):
    ...     pass
    """


type Tally = Counter[Message]
"""Notices not yet shown, each with the sum of its counts."""

_open_tally: ContextVar[Tally | None] = ContextVar("tally", default=None)


def reword(error: GeoKNNError, part: object, better: object) -> None:
    """Put a better part in an error's message, such as a value that fits the data."""
    parts = tuple(better if each is part else each for each in error.message.parts)
    error.message = error.message._replace(parts=parts)
    error.args = (error.message.worded(),)


def notify(template: str, count: SupportsIndex = 1, *parts: object) -> None:
    """Give a notice, unless `count` is 0. ``{count}`` in it stands for the whole job's total."""
    if count:
        pass_on(Counter({Message(template, parts): int(count)}))


def pass_on(notices: Tally) -> None:
    """Add notices to the open tally or, if there is none, show them."""
    if (tally := _open_tally.get()) is not None:
        tally.update(notices)
        return
    for message, count in notices.items():
        warnings.warn(message.worded(count=count), GeoKNNWarning, stacklevel=_depth_of_user_code())


@contextmanager
def withheld_notices() -> Iterator[Tally]:
    """Collect notices without showing them, for inner fits and for workers that report back."""
    tally: Tally = Counter()
    with _open_tally.set(tally):
        yield tally


@contextmanager
def notices_once() -> Iterator[None]:
    """Add up the notices given inside, and pass each on once at the end. Also a decorator."""
    with withheld_notices() as tally:
        yield
    if tally:
        pass_on(tally)


def _depth_of_user_code() -> int:
    """How many calls up the stack the user's own line is, so that a warning points at it."""
    modules = (frame.f_globals.get("__name__", "") for frame, _ in walk_stack(sys._getframe()))
    is_ours = (name.partition(".")[0] in ("geoknn", "contextlib") for name in modules)
    return next((depth for depth, ours in enumerate(is_ours) if not ours), 1)


def sample_of(items: Iterable[object], most: int = 8) -> str:
    """List the first few items for a message."""
    texts = [repr(str(item)) for item in items]
    listed = ", ".join(texts[:most])
    return f"{listed} and {len(texts) - most:,} more" if len(texts) > most else listed


def suggestion(wrong: object, known: Collection[object]) -> str:
    """Offer the closest known name, or else list some."""
    by_folded = {str(name).casefold(): name for name in known}
    if close := get_close_matches(str(wrong).casefold(), by_folded, n=1):
        return f"Did you mean {by_folded[close[0]]!r}?"
    return f"Choose from {sample_of(known, 12)}."


def import_extra(module: str, extra: str) -> ModuleType:
    """Import an optional dependency, or name the command that installs it."""
    try:
        return import_module(module)
    except ImportError as error:
        raise GeoKNNError(
            f"This needs {module}, which is not installed. "
            f"Run: pip install {module}. Or install geoknn again, with its [{extra}] extra."
        ) from error
