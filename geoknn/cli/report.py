"""What a command tells its user. Results go to standard output, and all else to standard error."""

import re
import sys
from argparse import Namespace
from collections.abc import Callable, Iterator
from contextlib import contextmanager

lazy import pandas as pd
lazy from rich.console import Console
lazy from rich.progress import BarColumn, Progress, TimeElapsedColumn

from geoknn.cli.flags import as_flag
from geoknn.errors import Message, withheld_notices

_CONTROL = re.compile(r"[\x00-\x09\x0b-\x1f\x7f-\x9f]")
# The key under a table. Columns keep the names that they have in Python.
_COLUMNS = {
    "rmse": "root mean squared error, in the value's units",
    "mae": "mean absolute error, in the value's units",
    "r2": "share of the variance explained; 1 is perfect",
    "rmse_all": "rmse with the suspect rows scored too: the one to trust if their values are real",
    "mae_all": "mae with the suspect rows scored too",
    "vs_raw": "error over that of the raw value; below 1, smoothing helps",
    "gap_support": "most that an area's estimates miss its published figure, over all its people",
    "gap_at": "the same, over the places of --at",
    "accuracy": "share of rows labelled correctly",
    "balanced_accuracy": "the same, with each label counting equally",
    "wrong": "share of rows labelled wrongly",
    "brier": "mean squared error of the probabilities; 0 is perfect",
    "within_10_pct": "percentage of estimates within 10% of the true value",
    "median_ratio": "estimate over true value; above 1, estimates run high",
    "cod": "coefficient of dispersion: how far that ratio typically is from its median, in %",
    "prd": "price-related differential: above 1, low values are overestimated beside high ones",
    "coverage_pct": "percentage of true values inside their 90% interval",
    "typical_difference": "for a number, the gap between its quartiles",
    "metres": "the distance on the ground that counts as much as that difference",
}
_ROWS = {
    "method": {
        "raw": "no smoothing: each place takes its area's figure",
        "areal": "smoothing that keeps each area's figure",
        "centroids": "k-NN on one point for each area, which does not keep it",
    },
    "folds": {
        "later": "each sale is estimated from earlier ones",
        "random": "rows are held out at random: the error among your places",
        "spatial": "whole blocks are held out: the error in a new district",
    },
    "model": {
        "gnb": "Gaussian naive Bayes",
        "lda": "linear discriminant analysis",
        "qda": "quadratic discriminant analysis",
        "kde": "kernel density",
    },
}


def say(message: str) -> None:
    """Print a line on standard error."""
    print(f"geoknn: {_printable(message)}", file=sys.stderr)


def counted(count: int, noun: str) -> str:
    """A number of things, such as "1 row" or "1,200 rows"."""
    return f"{count:,} {noun}{'' if count == 1 else 's'}"


def wrote(path: str, what: str = "") -> str:
    """The sentence that says an output is complete."""
    place = "standard output" if path == "-" else path
    return f"wrote {what} to {place}." if what else f"wrote {place}."


class Report:
    """Shows each notice once, however many of a command's steps come upon it."""

    def __init__(self, args: Namespace) -> None:
        self._shown: set[Message] = set()
        self._explained: set[str] = set()
        tables = [getattr(args, name, None) for name in ("output", "explain", "regions")]
        piped = "-" in tables + (getattr(args, "index", None) or [])
        self._stream = sys.stderr if piped else sys.stdout

    @contextmanager
    def step(self) -> Iterator[None]:
        """A step of the command, whose new notices are shown when it has succeeded."""
        with withheld_notices() as tally:
            yield
        for message, count in tally.items():
            if message not in self._shown:
                self._shown.add(message)
                say(message.worded(as_flag, count))

    def show(self, text: str) -> None:
        """Print a result."""
        print(_printable(text), end="\n\n", file=self._stream, flush=True)

    def table(self, title: str, table: pd.DataFrame) -> None:
        """Print a table of results, and a key to the terms that no earlier table had."""
        rows = table.to_string(index=False, na_rep="", float_format=_number)
        terms = {term: text for term, text in _terms(table) if term not in self._explained}
        self._explained.update(terms)
        self.show("\n".join([title, rows, *(f"  {term}: {text}" for term, text in terms.items())]))

    @contextmanager
    def progress(self) -> Iterator[Callable[[int, int | None], None] | None]:
        """On a terminal, a function that moves a progress bar to so many rows of a total."""
        rows_on_screen = self._stream is sys.stderr and sys.stdout.isatty()
        if rows_on_screen or not sys.stderr.isatty():
            yield None
            return
        columns = "{task.completed:,.0f} rows", BarColumn(), TimeElapsedColumn()
        console = Console(stderr=True)
        with Progress(*columns, console=console, transient=True, redirect_stdout=False) as bar:
            task = bar.add_task("", total=None)
            yield lambda done, total: bar.update(task, completed=done, total=total)


def _terms(table: pd.DataFrame) -> Iterator[tuple[str, str]]:
    """The terms in a table that need explaining, with their meanings."""
    for column in table.columns:
        if column in _COLUMNS:
            yield column, _COLUMNS[column]
        for term, text in _ROWS.get(column, {}).items():
            if term in set(table[column]):
                yield term, text


def _number(value: float) -> str:
    return f"{value:,.0f}" if abs(value) >= 1000 else f"{value:#.4g}"


def _printable(text: str) -> str:
    """A file's text must not steer the terminal."""
    return _CONTROL.sub(lambda found: repr(found[0])[1:-1], text)
