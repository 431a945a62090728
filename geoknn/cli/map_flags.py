"""The flags that say how a map looks. Each is a field of `MapOptions`."""

from argparse import BooleanOptionalAction
from functools import partial
from typing import Any

from geoknn.cli.values import names, numbers_or_word, pairs_or_word


def add_map_flags(add: Any, of_numbers: bool = True, of_points: bool = True) -> None:
    """Add the flags with `add`, which is like `ArgumentParser.add_argument`."""
    add("--title", metavar="TEXT", help="the headline")
    add("--subtitle", metavar="TEXT", help="a line under the headline")
    add("--source", metavar="TEXT", help="the credit under the map")
    add("--value-name", action="append", metavar="TEXT", help="what to call each value")
    if of_numbers:
        add("--units", action="append", metavar="TEXT", help="such as %% or km; one per value")
        about = "colour in classes: a mapclassify name such as quantiles, or breaks such as 10,20"
        add("--scheme", type=numbers_or_word, metavar="NAME", help=about)
        add("--value-range", type=numbers_or_word, metavar="LOW,HIGH", help="the ends of the scale")
    add("--cmap", metavar="NAME", help="a Matplotlib colour map")
    add("--tiles", metavar="NAME", help="a base map: an xyzservices name or a URL")
    add("--tiles-credit", metavar="TEXT", help="the credit that its provider asks for")
    add("--panes", metavar="WORD", help="the halves of the map to show: both, left or right")
    if of_points:
        about = "the attributes of the home that the surface is for"
        as_typed = partial(pairs_or_word, parse=str.strip)  # only its column tells 01 from 1
        add("--typical", type=as_typed, metavar="COL=VALUE,...", help=about)
    add("--outline", default=None, metavar="FILE", help="borders to draw")
    add("--area-name", type=names, metavar="A,B", help="columns that name the areas")
    add("--at-name", type=names, metavar="A,B", help="columns that name the places, for search")
    add("--points", action=BooleanOptionalAction, help="put your places in the page")
