"""Which flags go together, and how the library's options are written as flags."""

from argparse import Namespace

from geoknn.cli.parser import READING
from geoknn.errors import GeoKNNError, Option
lazy from geoknn.validation import check_count, check_limit, check_share

# A flag, and those of which it needs at least one.
_NEEDS = (
    ("table", ["on"]),
    ("on", ["table"]),
    ("locate", ["locate_on"]),
    ("locate_words", ["locate"]),
    ("locate_on", ["locate"]),
    ("support_weight", ["support"]),
    ("shrink", ["population", "per"]),
    ("scheduler", ["at"]),
    ("scheduler", ["output"]),
    ("region_units", ["regions", "map"]),
    ("min_area", ["regions", "map"]),
    ("top", ["explain", "map"]),
    ("grid", ["output"]),
    ("grid_shape", ["grid"]),
    ("period", ["index"]),
    ("as_of", ["output", "map", "explain"]),
)
REGION_FLAGS = ("regions", "region_units", "min_area")
_RESULTS = ("output", "map", "check", "explain", "raster", "regions", "plot", "index", "save")


def flag(name: str) -> str:
    """The flag of a keyword."""
    return {"n_neighbors": "-k", "output": "-o"}.get(name, "--" + name.replace("_", "-"))


def used(args: Namespace, *names: str) -> list[str]:
    """Those of these flags that the command has and was given."""
    return [name for name in names if getattr(args, name, None)]


def check_flags(args: Namespace) -> None:
    """Refuse a flag that lacks its partner or is out of range, and a command with no result."""
    for name, partners in _NEEDS:
        if used(args, name) and not used(args, *partners):
            raise GeoKNNError(f"{flag(name)} needs {' or '.join(map(flag, partners))} too.")
    checks_at = args.command == "smooth" and args.check
    if args.at and not (checks_at or used(args, "output", "map", "explain")):
        raise GeoKNNError("--at needs somewhere to go. Add -o FILE or --map FILE.")
    if not used(args, *_RESULTS):
        last = "--raster FILE" if args.command == "apply" else "--check"
        raise GeoKNNError(f"Nothing to do. Add -o FILE, --map FILE or {last}.")
    if getattr(args, "interval", None) is not None:
        check_share("interval", args.interval)
    if getattr(args, "top", None) is not None:
        check_count("top", args.top)
    check_limit("min_area", getattr(args, "min_area", 0), "square metres, 0 or more")


def as_flag(option: Option, role: str | None = None) -> str:
    """An option as it is typed on the command line. `role` is the file that a message is about.

    >>> as_flag(Option("max_distance")), as_flag(Option("coordinates", ("lon", "lat")), "at")
    ('--max-distance', '--at-coordinates lon,lat')
    """
    name, value = option
    name = f"{role}_{name}" if role and name in READING else name
    if value is False:
        return flag(f"no_{name}")
    if value is ...:
        return flag(name)
    parts = value if isinstance(value, tuple) else [value]
    text = ",".join("none" if part is None else str(part) for part in parts)
    return f"{flag(name)} {text!r}" if text in ".," else f"{flag(name)} {text}"


def for_command_line(error: GeoKNNError) -> str:
    """An error's text, with flags in place of keywords."""
    text = error.message.worded(lambda option: as_flag(option, error.role))
    return f"{error.file}: {text}" if error.file else text
