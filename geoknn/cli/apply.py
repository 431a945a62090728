"""``geoknn apply``."""

from argparse import Namespace
from functools import cache
from typing import Any

from geoknn.cli.files import Files
from geoknn.cli.flags import REGION_FLAGS, flag, used
from geoknn.cli.parser import given
from geoknn.cli.report import Report
from geoknn.errors import GeoKNNError
from geoknn.saving.archive import read_record, refusing_damage
from geoknn.saving.models import model_from
from geoknn.saving.records import Record

_OF_SALES = ("top", "as_of", "index", "period")
_OF_AREAS = ("grid", "grid_shape")
_OF_LABELS = ("interval", *_OF_SALES, *_OF_AREAS)
# For each kind of model: what a message calls it, and the flags that are not for it.
_KINDS = {
    "areas": ("areas", ("explain", *_OF_SALES, *REGION_FLAGS)),
    "regression": ("values at points", (*_OF_AREAS, *REGION_FLAGS)),
    "labels_by_neighbors": ("labels", _OF_LABELS),
    "labels_by_centroid": ("labels by centroid", ("explain", *_OF_LABELS)),
    "labels_by_gaussian": ("labels by normal distributions", ("explain", *_OF_LABELS)),
    "labels_by_density": ("labels by kernel density", ("explain", *_OF_LABELS)),
}


def run(args: Namespace, report: Report) -> None:
    """Load a model, and write what was asked for."""
    record = read_record(args.file)
    with refusing_damage(args.file):
        _check_kind(args, record["kind"])
        options = record["options"]
        # A model from Python has its reading among its options.
        own = {"coordinates": options["coordinates"], "crs": options["crs"]}
        own = {name: value for name, value in own.items() if value not in (None, "auto")}
        command = record.get("command", {"reading": [own]})
        # Files are read into WGS84 before the model sees their places.
        options["coordinates"] = None if options["coordinates"] is None else "auto"
        options |= {"crs": None, "n_jobs": -1} | given(args, "n_jobs")
    (_for_areas if record["kind"] == "areas" else _for_points)(args, report, record, command)


def _check_kind(args: Namespace, kind: str) -> None:
    if kind == "neighbor_features":
        raise GeoKNNError("It gives features for another model. Open it with geoknn.load.")
    about, foreign = _KINDS[kind]
    if unfit := used(args, *foreign):
        raise GeoKNNError(f"{flag(unfit[0])} does not apply to a model of {about}.")


def _for_areas(args: Namespace, report: Report, record: Record, command: Record) -> None:
    from geoknn.areal.model import AreaModel
    from geoknn.areal.smoothing import copied_columns
    from geoknn.cli.area_results import AreaResults, check_area_flags

    check_area_flags(args)
    files = Files(args, report, command["reading"])
    copied, taken = record["area_columns"], files.sample(files.at).columns if files.at else ()
    copied = copied_columns(copied, list(copied.columns), taken)
    model = _loaded(args, record | {"names_its_figures": True, "area_columns": copied}, AreaModel)
    types = model.attribute_types_
    if model.kind == "count" and record["support"] and record["support"]["weight_column"]:
        types = types | {record["support"]["weight_column"]: "float64"}
    areas = model.fitted_areas()
    if command.get("are_published", True):  # which a map tells by their being the areas' own
        areas = areas.assign(**model.published_)
    with report.step():
        results = AreaResults(files, areas, model.published_, types)
    results.write(model, command.get("are_ratios", False))


def _for_points(args: Namespace, report: Report, record: Record, command: Record) -> None:
    from geoknn.cli.point_results import Columns, PointResults

    if not args.at and (unplaced := used(args, "output", "explain")):
        raise GeoKNNError(f"{flag(unplaced[0])} needs --at, the places to estimate.")
    files = Files(args, report, command["reading"])
    model = _loaded(args, record)
    if model.attributes_ and not record["columns"]["are_named"]:
        raise GeoKNNError("The model's attributes have no names. Fit it to a DataFrame.")
    are_labels = record["kind"] != "regression"
    target = record["columns"]["target"] or ("label" if are_labels else "value")
    is_text = are_labels and model.classes_.dtype.kind != "b"
    described = model.attribute_types_, model.coordinates is not None, are_labels, is_text
    columns = Columns(target, record["columns"]["id"], *described)
    with report.step():
        results = PointResults(files, files.at, columns, cache(model.fitted_data))
    results.write(model)


def _loaded(args: Namespace, record: Record, cls: Any = None) -> Any:
    with refusing_damage(args.file):
        return model_from(record, cls)
