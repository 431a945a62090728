"""The files that a command names: checked first, read once, and written at the end."""

from argparse import Namespace
from collections.abc import Callable, Collection, Iterable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from dataclasses import fields, replace
from functools import cached_property
from itertools import cycle
from typing import Any

import pandas as pd

from geoknn.base import SpatialModel
from geoknn.cli.flags import check_flags, flag, used
from geoknn.cli.inputs import input_paths, reading_options
from geoknn.cli.parser import given
from geoknn.cli.report import Report, counted, say, wrote
from geoknn.errors import GeoKNNError
from geoknn.export import cluster, folders
from geoknn.export.streaming import ColumnJob, check_job, extend
from geoknn.geometry.polygons import polygons_of
from geoknn.io.alike import Reading, read_alike, reading_of
from geoknn.io.outputs import FOLDER, check_outputs, replacing_together
from geoknn.io.paths import (
    STANDARD_STREAM,
    TABLE_EXTENSIONS,
    extension,
    is_folder,
    parquet_files,
    resolved,
)
from geoknn.io.rasters import is_raster
from geoknn.io.reading import Source
from geoknn.saving.models import save
lazy from geoknn.addresses.locating import locate_sources
lazy from geoknn.export.raster import RASTER_EXTENSIONS, check_raster, write_raster
lazy from geoknn.maps.options import MAP_EXTENSIONS, MapOptions
lazy from geoknn.maps.page import Page
lazy from geoknn.maps.plots import PLOT_EXTENSIONS


class Files:
    """A command's inputs and outputs. Making one refuses what can be refused without a fit.

    `readings` are given if the main file is a saved model: they say how its fit's files were read.
    """

    def __init__(
        self, args: Namespace, report: Report, readings: list[Reading] | None = None
    ) -> None:
        self.args = args
        self.report = report
        self._sources: dict[tuple[Any, ...], Source] = {}
        self._news: list[str] = []
        self.at_is_folder = bool(args.at) and is_folder(args.at)
        check_flags(args)
        check_outputs(self._outputs(), [path for path, _ in input_paths(args)])
        self._check_folder()
        with report.step():
            self.main = self._open(args.file, None)
            self.at = self.source("at")
            if self.at and readings:
                self.at = read_alike(self.at, self.sample(self.at), readings)
            self._as_typed = self.main, self.at
            if args.locate:
                self._locate(is_main_a_table=readings is None)
            self.within = self._polygons("within")
            self.units = self._polygons("region_units")

    def source(self, name: str) -> Source | None:
        """The file named by a flag, with that flag's reading options."""
        return self._open(getattr(self.args, name), name) if used(self.args, name) else None

    def tables(self) -> list[tuple[Source, str]]:
        """Each --table, with its --on."""
        paths = self.args.table or []
        keys = self.args.on or []
        if len(keys) not in (1, len(paths)):
            raise GeoKNNError("Give one --on for all the tables, or one for each --table.")
        return [(self._open(path, "table"), on) for path, on in zip(paths, cycle(keys))]

    @cached_property
    def map_options(self) -> MapOptions:
        """The map flags, checked."""
        keywords = given(self.args, *(field.name for field in fields(MapOptions)))
        keywords["outline"] = self._polygons("outline") if self.args.outline else self.within
        return MapOptions(**keywords)

    def mapped_places(self, source: Source, types: Mapping[Any, Any]) -> pd.DataFrame:
        """A file's places for a map, with their names and the columns in `types`."""
        return source.places(self._with_names(types))

    def check_results(
        self,
        source: Source,
        new_columns: Iterable[str],
        types: Mapping[Any, Any],
        places: bool = True,
    ) -> None:
        """Refuse, before the fit, a file of places that the results could not be added to."""
        if not self.at_is_folder:
            source.require_rows()
        output = self.args.output
        target = None if self.at_is_folder else output
        clashing = new_columns if output else ()
        check_job(self.sample(source), target, clashing, self._with_names(types), places=places)

    def sample(self, at: Source) -> Source:
        """The file of places, or the first in a folder of them."""
        if not self.at_is_folder:
            return at
        folder = resolved(at.path)
        return replace(at, path=folder / parquet_files(at.path)[0], folder=folder)

    def columns_of_places(self) -> Sequence[str]:
        """The columns of --at, if it was given."""
        return self.sample(self.at).columns if self.at else ()

    @contextmanager
    def writing(self) -> Iterator[None]:
        """Put all the files that the block writes in place at its end, or none of them."""
        with replacing_together():
            yield
        for line in self._news:
            say(line)

    def announce(self, line: str) -> None:
        """Say something of an output, once `writing` has put it in place."""
        self._news.append(line)

    def write_results(self, source: Source, job: ColumnJob) -> None:
        """Stream the places to the output, with the new columns."""
        target = self.args.output
        with self.report.step(), self.report.progress() as progress:
            if self.at_is_folder:
                rows = folders.extend_folder(source, target, job, self.args.scheduler, progress)
            else:
                rows, _ = extend(source, target, job, progress)
        self.announce(wrote(target, counted(rows, "row")))

    def write_raster(self, model: SpatialModel) -> None:
        """Write the model's surface, if that was asked for."""
        if path := self.args.raster:
            size = self.args.cell_size
            crs = self.args.raster_crs
            with self.report.step():
                write_raster(model, path, within=self.within, cell_size=size, crs=crs)
            self.announce(wrote(path))

    def write_model(self, model: SpatialModel, holds: str, **command: Any) -> None:
        """Save the model, if that was asked for, with how its files of places were read."""
        if not (path := self.args.save):
            return
        main, at = self._as_typed
        options = {}
        with self.report.step():
            if self.args.command == "smooth":
                fitted = None if is_raster(self.args.support) else self.source("support")
            else:
                fitted = main
                if len(main.locator.columns) == 2:
                    # So that in Python too, it takes a table like the one that it was fitted to.
                    options = {"coordinates": main.locator.columns, "crs": main.crs}
            readings = [reading_of(each) for each in (at and self.sample(at), fitted) if each]
            save(model, path, options, command={"reading": readings, **command})
        caution = f"It holds {holds}, so share it only as you would those."
        self.announce(f"wrote the model to {path}. {caution}")

    def write_map(self, draw: Callable[[], Page]) -> None:
        """Draw and save the map, and say if it holds the user's places."""
        with self.report.step():
            page = draw()
            page.save(self.args.map)
        holds = f" It holds {page.addresses:,} of your places; --no-points leaves them out."
        self.announce(f"wrote {self.args.map}.{holds if page.addresses else ''}")

    def _locate(self, is_main_a_table: bool) -> None:
        """Place the addresses of --at, and those of the main file if it has no places."""
        args = self.args
        main = self.main
        at = self.at
        main_lacks = is_main_a_table and main.coordinates is not None and not main.locator.columns
        at_lacks = at is not None and not (main_lacks and at.locator.columns)
        wanted = [each for each, lacks in ((main, main_lacks), (at, at_lacks)) if each and lacks]
        if not wanted and not is_main_a_table:
            raise GeoKNNError("--locate needs --at too.")
        if not wanted:
            raise GeoKNNError(f"{main.label} has its places, so --locate needs --at too.")
        register = self._open(args.locate, "locate")
        located = locate_sources(wanted, register, args.locate_on, args.locate_words)
        for source in located:
            if source.numbers("longitude").isna().all():
                with source.explained():
                    raise GeoKNNError("None of its addresses is in --locate. Check --locate-on.")
        self.main = located[0] if main_lacks else main
        self.at = located[-1] if at_lacks else at

    def _with_names(self, types: Mapping[Any, Any]) -> dict[Any, Any]:
        return {**dict.fromkeys(getattr(self.args, "at_name", ()), "str"), **types}

    def _open(self, path: str, role: str | None) -> Source:
        """One file named twice with the same options is read once."""
        options = reading_options(self.args, role)
        key = (resolved(path), *options.items())
        return self._sources.setdefault(key, Source(path, **options, role=role))

    def _polygons(self, name: str) -> pd.DataFrame | None:
        if source := self.source(name):
            shapes = source.table()
            with source.explained():
                polygons_of(shapes, name)
            return shapes
        return None

    def _check_folder(self) -> None:
        args = self.args
        if args.scheduler and not self.at_is_folder:
            raise GeoKNNError("With --scheduler, --at must be a folder of Parquet files.")
        if not self.at_is_folder:
            return
        if unfit := used(args, "map", "explain", "locate"):
            raise GeoKNNError(f"With {flag(unfit[0])}, --at must be one file, not a folder.")
        if args.output:
            folders.check_folders(args.at, args.output)
        if args.scheduler:
            cluster.check_scheduler(args.scheduler)

    def _outputs(self) -> list[tuple[str, Collection[str]]]:
        """Each output file, with the extensions that it may have."""
        args = self.args
        kinds: dict[str, Collection[str]] = dict.fromkeys(["explain", "regions"], TABLE_EXTENSIONS)
        kinds["output"] = FOLDER if self.at_is_folder else TABLE_EXTENSIONS
        if args.map:
            kinds["map"] = MAP_EXTENSIONS
        if used(args, "plot"):
            kinds["plot"] = PLOT_EXTENSIONS
        if args.raster:
            check_raster(args.cell_size, args.raster_crs)
            kinds["raster"] = RASTER_EXTENSIONS
        outputs = [(getattr(args, name), kinds[name]) for name in used(args, *kinds)]
        if used(args, "save"):
            if args.save == STANDARD_STREAM or extension(args.save) in TABLE_EXTENSIONS:
                raise GeoKNNError("--save is for the model, as in a.geoknn. For rows, use -o.")
            outputs.append((args.save, [extension(args.save)]))
        if used(args, "index"):
            outputs += [(path, [*TABLE_EXTENSIONS, *PLOT_EXTENSIONS]) for path in args.index]
        return outputs
