"""Which flags go together, and the library's messages reworded to name flags, not keywords."""

import re
from argparse import Namespace

from geoknn.errors import GeoKNNError

# A flag, and those of which it needs at least one.
_NEEDS = (
    ("table", ["on"]),
    ("on", ["table"]),
    ("locate", ["locate_on"]),
    ("locate", ["at"]),
    ("locate_on", ["locate"]),
    ("support_weight", ["support"]),
    ("shrink", ["population", "per"]),
    ("scheduler", ["at"]),
    ("scheduler", ["output"]),
    ("units", ["regions", "map"]),
    ("min_area", ["regions", "map"]),
)
_RESULTS = ("output", "map", "check", "explain", "raster", "regions", "plot")

_KEYWORDS = (
    "n_neighbors|n_jobs|n_splits|max_distance|support_weight|attribute_metric|block_size|"
    "cell_size|min_area|value_range"
)
_PLAIN_KEYWORDS = (
    "attributes|bandwidth|bounds|buffer|categories|cmap|kernel|kind|method|outline|per|"
    "population|power|priors|scales|scheme|shrink|support|target|tiles|units|within"
)
_QUOTED = r"""(?<!\w)(?:'[^']*'|"[^"]*")"""
_KEYWORD = re.compile(
    rf"{_QUOTED}"  # the user's own text, which stays as it is
    rf"|\b(?P<set>{_KEYWORDS}|{_PLAIN_KEYWORDS}|coordinates|crs)=(?P<to>'\w+'|None)"
    rf"|(?<![\w/.-])(?P<compound>{_KEYWORDS})(?![\w/:]|\.\w)"
    rf"|^(?P<subject>{_PLAIN_KEYWORDS})(?= (must|cannot|needs|is|for|leaves|holds|makes) )"
    rf"|(?P<verb>\b(?:[Pp]ass|Leave out|all as|addresses as) )"
    rf"(?P<object>{_PLAIN_KEYWORDS})\b"
)
_PHRASES = {
    "'auto', None or": "auto, none or",
    "such as (0, 1)": "such as 0,1",
    "as in (0, 50)": "as in 0,50",
    "such as [10, 20, 50]": "such as 10,20,50",
    "Unknown label type: y is continuous.": "The labels are fractions.",
    "use GeoKNNRegressor": "use geoknn predict",
    "(n_samples=": "(",
    "Pass per or population": "Pass --per or --population",
}


def flag(name: str) -> str:
    """The flag of a keyword."""
    return {"n_neighbors": "-k", "output": "-o"}.get(name, "--" + name.replace("_", "-"))


def used(args: Namespace, *names: str) -> list[str]:
    """Those of these flags that the command has and was given."""
    return [name for name in names if getattr(args, name, None)]


def check_flags(args: Namespace) -> None:
    """Refuse a flag that lacks its partner, and a command that would produce nothing."""
    for name, partners in _NEEDS:
        if used(args, name) and not used(args, *partners):
            raise GeoKNNError(f"{flag(name)} needs {' or '.join(map(flag, partners))} too.")
    checks_at = args.command == "smooth" and args.check
    if args.at and not (checks_at or used(args, "output", "map", "explain")):
        raise GeoKNNError("--at needs somewhere to go. Add -o FILE or --map FILE.")
    if not used(args, *_RESULTS):
        raise GeoKNNError("Nothing to do. Add -o FILE, --map FILE or --check.")


def with_flags(message: str) -> str:
    """A message of the library, as it applies on the command line.

    >>> with_flags("Raise max_distance for 'max_distance', or use kind='count'.")
    "Raise --max-distance for 'max_distance', or use --kind count."
    """

    def as_flag(found: re.Match[str]) -> str:
        if found["set"]:
            return flag(found["set"]) + " " + found["to"].strip("'").lower()
        name = found["compound"] or found["subject"] or found["object"]
        return (found["verb"] or "") + flag(name) if name else found[0]

    message = re.sub(r"^categories\[(.*?)\]", r"categories for \1", message)
    for phrase, reworded in _PHRASES.items():
        message = message.replace(phrase, reworded)
    return _KEYWORD.sub(as_flag, message)
