"""Every command's flags. Nothing slow is imported here, so that help is instant.

A flag that is not given stays out of the namespace or is None, and the library's default applies.
"""

import re
from argparse import SUPPRESS, ArgumentParser, BooleanOptionalAction, HelpFormatter, Namespace
from functools import partial
from typing import Any, NoReturn

from geoknn import __version__
from geoknn.cli.map_flags import add_map_flags
from geoknn.cli.values import (
    category,
    iso_date,
    names,
    number_or_word,
    numbers_or_word,
    pairs_or_word,
)
from geoknn.errors import GeoKNNError, suggestion

MODELS = ("knn", "centroid", "gnb", "lda", "qda", "kde")
PERIODS = ("month", "quarter", "year")
READING = {
    "coordinates": ("A,B", "the east and north columns; or one column of shapes or pairs; or none"),
    "crs": ("CRS", "the coordinate system, such as EPSG:2154, where the file does not say"),
    "layer": ("NAME", "the layer, the sheet, or the file in a zip"),
    "encoding": ("NAME", "the text's encoding, such as cp1250"),
    "header": ("A,B", "the columns' names, where the file has none"),
    "decimal": ("MARK", ". or , where 1,234 could be either"),
    "dates": ("ORDER", "dmy or mdy, where 01/02/2024 could be either"),
    "missing": ("A,B", "more marks that stand for a missing value"),
    "zero": ("A,B", "marks that stand for 0, such as -"),
    "keep": ("A,B", "numbers such as 9999 that are real, and no codes"),
}
LISTED_IN_READING = ("header", "missing", "zero", "keep")
_USUAL_FILES = ("at", "locate", "outline", "within")
OTHER_FILES = (*_USUAL_FILES, "table", "support", "region_units", "register")

_SCALES = (
    "how much each attribute counts beside distance: learn (the default), standard, minmax, none, "
    "or the metres that one unit is worth, as in rooms=500,age=20"
)
_CATEGORIES = "a column's categories: in order, numbered as in COL=A:1,B:3, or COL=unordered"


class _Parser(ArgumentParser):
    def __init__(self, **options: Any) -> None:
        wide = partial(HelpFormatter, max_help_position=32)
        super().__init__(**options, allow_abbrev=False, formatter_class=wide)
        self._negative_number_matcher = re.compile(r"-(\.?\d|,)")  # "-5,5" is a value, not a flag

    def parse_known_args(self, args: Any = None, namespace: Any = None) -> Any:
        found, unknown = super().parse_known_args(args, namespace)
        if unknown and unknown[0].startswith("-"):
            flags = [flag for action in self._actions for flag in action.option_strings]
            flags = [flag for flag in flags if flag.endswith(unknown[0][1:])] or flags
            raise GeoKNNError(f"There is no option {unknown[0]}. {suggestion(unknown[0], flags)}")
        if unknown:
            self._refuse_spaced_list(args, unknown[0])
        return found, unknown

    def _refuse_spaced_list(self, args: list[str], stray: str) -> None:
        """Refuse a word that is left over because a list was typed with spaces."""
        flags = [word for word in args[: args.index(stray)] if word.startswith("--")]
        flag = flags[-1].partition("=")[0] if flags else ""
        form = str(getattr(self._option_string_actions.get(flag), "metavar", ""))
        if "," in form:
            raise GeoKNNError(
                f"{stray!r} is left over. List with commas and no spaces, as in {flag} {form}."
            )

    def error(self, message: str) -> NoReturn:
        raise GeoKNNError(f"{message[0].upper()}{message[1:]}. See {self.prog} --help.")


def given(args: Namespace, *keywords: str) -> dict[str, Any]:
    """The keywords whose flags were given."""
    return {name: getattr(args, name) for name in keywords if name in args}


def build_parser() -> ArgumentParser:
    """The parser of the whole command line."""
    parser = _Parser(prog="geoknn", description="k-nearest neighbours as a spatial smoother.")
    parser.add_argument("--version", action="version", version=f"geoknn {__version__}")
    commands = parser.add_subparsers(dest="command", required=True, metavar="COMMAND")
    for name, usage, about, add_flags in (
        ("demo", "", "draw the example maps", _demo),
        ("smooth", "AREAS --value COL... ", "spread figures per area to addresses", _smooth),
        ("predict", "POINTS --value COL ", "estimate a price or a measurement", _predict),
        ("label", "POINTS --label COL ", "say which region a place belongs to", _label),
        ("apply", "MODEL --at FILE -o FILE ", "use a saved model on new places", _apply),
        ("locate", "FILE --register FILE --on A=B -o FILE ", "find typed addresses", _locate),
    ):
        prog = f"geoknn {name}"
        description = f"{about.capitalize()}."
        usage = f"{prog} {usage}[options]"
        texts: dict[str, Any] = {
            "prog": prog,
            "usage": usage,
            "help": about,
            "description": description,
        }
        add_flags(commands.add_parser(name, **texts))
    return parser


def _keywords(parser: ArgumentParser, title: str) -> Any:
    """Adds flags that are passed on as keywords, and only when they are given."""
    return partial(parser.add_argument_group(title).add_argument, default=SUPPRESS)


def _demo(parser: ArgumentParser) -> None:
    parser.add_argument("--out", default="demo", metavar="DIR", help="where to write (demo)")
    parser.add_argument("--full", action="store_true", help="add Paris addresses (downloads 4 MB)")


def _smooth(parser: ArgumentParser) -> None:
    parser.add_argument("file", metavar="AREAS", help="polygons or points, with their figures")
    add = parser.add_argument_group("figures").add_argument
    add("--value", required=True, nargs="+", action="extend", metavar="COL", help="what to smooth")
    add("--population", metavar="COL", help="how many people each figure describes")
    add("--per", metavar="COL", help="make rates by dividing by this column, then the population")
    add("--multiplier", type=float, default=1, metavar="N", help="100000 for a rate per 100,000")
    add(
        "--margin",
        nargs="+",
        action="extend",
        metavar="COL",
        help="each value's 90%% margin of error",
    )
    add("--table", action="append", metavar="FILE", help="figures to join; repeat it for several")
    add(
        "--on",
        action="append",
        metavar="AREA_COL=TABLE_COL",
        help="the columns to join by; give it once, or once for each --table",
    )
    add(
        "--support",
        metavar="FILE",
        help="where people live: all the addresses, or polygons, or a population raster. "
        "Each area's estimates average to its figure over these",
    )
    add("--support-weight", metavar="COL", help="the people or homes at each place of --support")
    add(
        "--attributes",
        type=names,
        default=[],
        metavar="A,B",
        help="columns of --support that help to explain the value, such as floor area",
    )
    add("--area-columns", type=names, metavar="A,B", help="columns to copy from each place's area")
    add = _keywords(parser, "method")
    add("--kind", metavar="WORD", help="average (the default), or count to share out totals")
    add(
        "--method",
        metavar="WORD",
        help="areal keeps each area's figure and needs polygons; centroids is k-NN on one point "
        "for each area; auto (the default) is areal for polygons",
    )
    add(
        "--bounds",
        type=numbers_or_word,
        metavar="LOW,HIGH",
        help="the lowest and highest estimate allowed; or auto (the default), or none",
    )
    add("--fill", action=BooleanOptionalAction, help="estimate in areas with no value")
    add("--shrink", action="store_true", help="draw rates from tiny populations toward neighbours'")
    add(
        "--density",
        action=BooleanOptionalAction,
        help="use how densely people live in --support, where the figures follow it",
    )
    add(
        "--neighborhood",
        type=number_or_word,
        metavar="METRES",
        help="a point's interval is for the mean within this distance of it",
    )
    _search(add)
    add = _fit_results(parser)
    _interval(add)
    _grid(add)
    add_map_flags(_keywords(parser, "map"), of_points=False)
    _reading(parser, "table", "support")


def _predict(parser: ArgumentParser) -> None:
    add = _points(parser, "--value", "what to estimate")
    add(
        "--method",
        metavar="WORD",
        help="how neighbours are combined: mean, median, linear (a local plane), kriging "
        "(weights from how values vary with distance), or auto (the default)",
    )
    add(
        "--target",
        metavar="WORD",
        help="fit the values as they are (identity) or their logarithms (log); auto (the default) "
        "chooses. Results are always in your units",
    )
    add("--outliers", metavar="WORD", help="auto sets typos and nominal prices aside; or keep")
    add = _point_results(parser)
    _interval(add)
    _sales_results(parser, add)
    add_map_flags(_keywords(parser, "map"))
    _reading(parser)


def _sales_results(parser: ArgumentParser, add: Any) -> None:
    add(
        "--top",
        type=int,
        metavar="N",
        help="list only the N comparables that weigh most, in --explain and --map",
    )
    add = parser.add_argument_group("time, with a date among the attributes").add_argument
    add("--as-of", type=iso_date, metavar="DATE", help="value every place on this day: 2025-06-30")
    add(
        "--index", action="append", metavar="FILE", help="write a price index, as a table or a plot"
    )
    add("--period", choices=PERIODS, metavar="WORD", help="of the index: " + ", ".join(PERIODS))


def _label(parser: ArgumentParser) -> None:
    add = _points(parser, "--label", "the labels")
    add(
        "--model",
        choices=MODELS,
        default="knn",
        metavar="WORD",
        help="knn (the default), centroid (nearest centre), gnb (Gaussian naive Bayes), "
        "lda or qda (linear or quadratic discriminant analysis), or kde (kernel density)",
    )
    add(
        "--priors",
        type=pairs_or_word,
        metavar="LABEL=P,...",
        help="how likely each label is beforehand, or uniform; for gnb, lda, qda and kde",
    )
    add(
        "--bandwidth",
        type=number_or_word,
        metavar="METRES",
        help="how far each row's influence spreads, or auto; for kde",
    )
    add = _point_results(parser)
    _regions(add)
    add_map_flags(_keywords(parser, "map"), of_numbers=False)
    _reading(parser, "region-units")


def _apply(parser: ArgumentParser) -> None:
    parser.add_argument("file", metavar="MODEL", help="a file from --save, or from a model's save")
    add = _results(parser)
    _threads(partial(add, default=SUPPRESS))
    _interval(add)
    _explain(add)
    _sales_results(parser, add)
    _grid(parser.add_argument_group("for a model of areas").add_argument)
    _regions(parser.add_argument_group("for a model of labels").add_argument)
    add_map_flags(_keywords(parser, "map"))
    _reading(parser, "region-units")


def _locate(parser: ArgumentParser) -> None:
    parser.add_argument("file", metavar="FILE", help="the addresses, as they were typed")
    add = partial(parser.add_argument, required=True, metavar="FILE")
    add("--register", help="known addresses, with their places")
    add("--on", metavar="A=B,...", help="the columns to match: address=number+street")
    add("-o", "--output", help="the rows with their places, and how each was found; - is stdout")
    add("--words", required=False, help="more abbreviations")
    _reading(parser, "register", usual=())


def _points(parser: ArgumentParser, target: str, about: str) -> Any:
    parser.add_argument("file", metavar="POINTS", help="the places whose answer is known")
    add = parser.add_argument_group("columns").add_argument
    add(target, required=True, dest="column", metavar="COL", help=about)
    add(
        "--attributes",
        type=names,
        default=[],
        metavar="A,B",
        help="columns to compare places by, such as floor area; by default, location alone",
    )
    add("--weight", metavar="COL", help="each row's weight")
    add("--id", metavar="COL", help="rows that share it are one sale; names them in --explain")
    add = _keywords(parser, "method")
    _search(add)
    add(
        "--kernel",
        metavar="WORD",
        help="how a neighbour's weight falls with distance: smooth (the default), uniform, "
        "distance or gaussian",
    )
    add("--power", type=float, metavar="P", help="with --kernel distance, weigh by 1 / distance^P")
    add("--scales", type=pairs_or_word, metavar="WORD", help=_SCALES)
    add(
        "--attribute-metric",
        metavar="WORD",
        help="how attributes' differences add up: euclidean (the default), manhattan or cosine",
    )
    add("--categories", type=category, action="append", metavar="COL=A,B", help=_CATEGORIES)
    return add


def _search(add: Any) -> None:
    add(
        "-k",
        "--n-neighbors",
        type=number_or_word,
        metavar="K",
        help="how many neighbours each estimate uses, or auto (the default)",
    )
    add(
        "--max-distance",
        type=number_or_word,
        metavar="METRES",
        help="give no estimate to places farther than this from the data",
    )
    _threads(add)


def _threads(add: Any) -> None:
    add("--n-jobs", type=int, metavar="N", help="threads; by default every core")


def _interval(add: Any) -> None:
    add(
        "--interval",
        type=float,
        metavar="LEVEL",
        help="add a range that holds this share of true values, such as 0.9",
    )


def _explain(add: Any) -> None:
    add("--explain", metavar="FILE", help="write the neighbours (comparables) behind each estimate")


def _grid(add: Any) -> None:
    add("--grid", type=float, metavar="METRES", help="in place of --at, cells this far apart")
    add("--grid-shape", choices=("hexagon", "square"), metavar="WORD", help="hexagon or square")


def _regions(add: Any) -> None:
    add("--regions", metavar="FILE", help="write each label's polygon")
    add("--region-units", metavar="FILE", help="polygons, such as postcodes, to label whole")
    add(
        "--min-area",
        type=float,
        default=0,
        metavar="M2",
        help="merge patches under this many square metres into a neighbour",
    )


def _results(parser: ArgumentParser) -> Any:
    add = parser.add_argument_group("results").add_argument
    add("--at", metavar="FILE", help="the places to estimate, or a folder of Parquet files")
    add("-o", "--output", metavar="FILE", help="those rows with the new columns; - is stdout")
    add("--locate", metavar="REGISTER", help="find typed addresses in this file of known ones")
    add("--locate-on", metavar="A=B,...", help="the columns to match: address=number+street")
    add("--locate-words", metavar="FILE", help="more abbreviations")
    add("--scheduler", metavar="ADDRESS", help="run a folder on this Dask cluster")
    add("--map", metavar="FILE", help="write a page (.html) or a figure (.png, .svg or .pdf)")
    add("--raster", metavar="FILE", help="write the surface as a GeoTIFF")
    add(
        "--cell-size",
        type=number_or_word,
        default="auto",
        metavar="METRES",
        help="the side of the raster's cells",
    )
    add("--raster-crs", metavar="CRS", help="a projected CRS for the raster")
    add("--within", metavar="FILE", help="the outline of a raster, a grid or regions")
    return add


def _fit_results(parser: ArgumentParser) -> Any:
    add = _results(parser)
    add("--check", action="store_true", help="measure the error on this data")
    add("--save", metavar="FILE", help="write the model, with your rows in it, for geoknn apply")
    return add


def _point_results(parser: ArgumentParser) -> Any:
    add = _fit_results(parser)
    _explain(add)
    add("--plot", metavar="FILE", help="draw the error for each k (.png, .svg or .pdf)")
    folds = _keywords(parser, "how --check holds rows out")
    folds("--n-splits", type=int, metavar="N", help="the number of parts, each held out in turn")
    folds(
        "--block-size",
        type=number_or_word,
        metavar="METRES",
        help="the side of the blocks of land that are held out whole",
    )
    folds(
        "--buffer",
        type=number_or_word,
        metavar="METRES",
        help="also keep rows this near a held-out block out of the fit",
    )
    return add


def _reading(parser: ArgumentParser, *files: str, usual: tuple[str, ...] = _USUAL_FILES) -> None:
    about = f"For another file, put its flag first, as in --{(*usual, *files)[0]}-crs."
    add = partial(parser.add_argument_group("reading", about).add_argument, default=SUPPRESS)
    for name, (metavar, text) in READING.items():
        add(f"--{name}", metavar=metavar, help=text)
        for file in (*usual, *files):
            add(f"--{file}-{name}", help=SUPPRESS)
