"""The files that a command names: checked first, read once, and written at the end."""

from argparse import Namespace
from collections.abc import Callable, Collection, Iterable
from dataclasses import fields, replace
from functools import cached_property
from pathlib import Path
from typing import TYPE_CHECKING, Any

import pandas as pd

from geoknn.cli.parser import OTHER_FILES, READING, given
from geoknn.cli.report import Report, say
from geoknn.errors import GeoKNNError
from geoknn.io.extending import Extension, check_extension, extend
from geoknn.io.joining import locate_source
from geoknn.io.paths import TABLE_EXTENSIONS, check_outputs
from geoknn.io.reading import Source
from geoknn.jobs import folders

if TYPE_CHECKING:
    from geoknn.maps.options import MapOptions
    from geoknn.maps.page import Page

_NEEDS = {
    "table": "on",
    "on": "table",
    "locate": "locate_on at",
    "locate_on": "locate",
    "support_weight": "support",
    "scheduler": "at output",
}


class Files:
    """A command's inputs and outputs. Making one refuses what can be refused without any work."""

    def __init__(self, args: Namespace, report: Report) -> None:
        self.args, self.report = args, report
        self._sources: dict[tuple[Any, ...], Source] = {}
        self.at_is_folder = bool(args.at) and folders.is_folder(args.at)
        self._check_flags()
        self._check_outputs()
        self.main = self._open(args.file, "")

    def source(self, flag: str) -> Source | None:
        """The file named by a flag, with that flag's reading options."""
        path = getattr(self.args, flag, None)
        return None if path is None else self._open(path, f"{flag}-")

    def shapes(self, flag: str) -> pd.DataFrame | None:
        """The whole file named by a flag."""
        source = self.source(flag)
        return source and source.table()  # type: ignore[return-value]

    @cached_property
    def at(self) -> Source | None:
        """The places to estimate, located if that was asked for."""
        at, register = self.source("at"), self.source("locate")
        if at and register:
            locate_source(at, register, self.args.locate_on)
        return at

    @cached_property
    def map_options(self) -> "MapOptions":
        """The map flags, checked."""
        from geoknn.maps.options import MapOptions

        keywords = given(self.args, *(field.name for field in fields(MapOptions)))
        units = getattr(self.args, "map_units", [None])
        outline = self.shapes("outline" if self.args.outline else "within")
        return MapOptions(
            **keywords | {"outline": outline, "units": units if units[1:] else units[0]}
        )

    def check_results(
        self,
        source: Source,
        new_columns: Iterable[str],
        attributes: Iterable[str],
        places: bool = True,
    ) -> None:
        """Refuse, before the fit, a file of places that the results could not be added to."""
        target = self.args.output
        if self.at_is_folder:
            first = Path(source.path) / folders.parquet_files(source.path)[0]
            source, target = replace(source, path=first), "-"
        if target:
            check_extension(source, target, new_columns, attributes, places=places)

    def write_results(self, source: Source, job: Extension) -> None:
        """Stream the places to the output, with the new columns."""
        target = self.args.output
        with self.report.step(), self.report.progress() as progress:
            if self.at_is_folder:
                rows = folders.extend_folder(source, target, job, self.args.scheduler, progress)
            else:
                rows, _ = extend(source, target, job, progress)
        say(f"wrote {rows:,} rows to {'standard output' if target == '-' else target}.")

    def write_raster(self, model: Any) -> None:
        """Write the model's surface, if that was asked for."""
        if self.args.raster:
            from geoknn.jobs.raster import write_raster

            with self.report.step():
                within, size, crs = self.shapes("within"), self.args.cell_size, self.args.raster_crs
                write_raster(model, self.args.raster, within=within, cell_size=size, crs=crs)
            say(f"wrote {self.args.raster}.")

    def write_map(self, draw: "Callable[[], Page]") -> None:
        """Draw and save the map, and say if it holds the user's places."""
        with self.report.step():
            page = draw()
            page.save(self.args.map)
        holds = f" It holds {page.addresses:,} of your places; --no-points leaves them out."
        say(f"wrote {self.args.map}.{holds if page.addresses else ''}")

    def _open(self, path: str, prefix: str) -> Source:
        flags = {name: (prefix + name).replace("-", "_") for name in READING}
        options = {
            name: getattr(self.args, flag) for name, flag in flags.items() if flag in self.args
        }
        if str(options.get("coordinates")).casefold() == "none" and "coordinates" in options:
            options["coordinates"] = None
        # One file named twice is read once, unless locating is to change one of the two.
        key = Path(path).resolve(), tuple(options.items()), prefix == "at-" and self.args.locate
        key = (*key[:2], bool(key[2]))
        if key not in self._sources:
            self._sources[key] = Source(path, **options, prefix=prefix)
        return self._sources[key]

    def _check_flags(self) -> None:
        args = self.args
        for flag, needed in _NEEDS.items():
            missing = [name for name in needed.split() if not getattr(args, name, None)]
            if getattr(args, flag, None) and missing:
                raise GeoKNNError(f"{_flag(flag)} needs {_flag(missing[0])} too.")
        results = [name for name in ("output", "map", "explain") if name in args]
        if (
            args.at
            and not (args.check and args.command == "smooth")
            and not any(getattr(args, name) for name in results)
        ):
            raise GeoKNNError("--at needs somewhere to go. Add -o FILE or --map FILE.")
        if not any(
            getattr(args, name, None) for name in (*results, "raster", "check", "regions", "plot")
        ):
            raise GeoKNNError("Nothing to do. Add -o FILE, --map FILE or --check.")
        if args.scheduler and not self.at_is_folder:
            raise GeoKNNError("With --scheduler, --at must be a folder of Parquet files.")
        if self.at_is_folder and any(
            getattr(args, name, None) for name in ("map", "explain", "locate")
        ):
            raise GeoKNNError("--map, --explain and --locate take one file as --at, not a folder.")

    def _check_outputs(self) -> None:
        args = self.args
        outputs: list[tuple[str | None, Collection[str]]] = [
            (getattr(args, name, None), TABLE_EXTENSIONS) for name in ("explain", "regions")
        ]
        if self.at_is_folder and args.output:
            folders.check_folders(args.at, args.output)
        else:
            outputs.append((args.output, TABLE_EXTENSIONS))
        if args.map:
            from geoknn.maps.options import MAP_EXTENSIONS

            outputs.append((args.map, MAP_EXTENSIONS))
        if getattr(args, "plot", None):
            from geoknn.maps.plots import PLOT_EXTENSIONS

            outputs.append((args.plot, PLOT_EXTENSIONS))
        if args.raster:
            from geoknn.jobs.raster import RASTER_EXTENSIONS, check_raster

            check_raster(args.raster, args.cell_size)
            outputs.append((args.raster, RASTER_EXTENSIONS))
        check_outputs(outputs, [getattr(args, name, None) for name in ("file", *OTHER_FILES)])
        if args.scheduler:
            folders.connect(args.scheduler).close()


def _flag(name: str) -> str:
    return "--" + name.replace("_", "-")
