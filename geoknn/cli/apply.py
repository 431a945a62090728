"""``geoknn apply``."""

from argparse import Namespace
from functools import cache
from typing import Any

lazy from sklearn.base import is_classifier

from geoknn.cli.files import Files
from geoknn.cli.flags import REGION_FLAGS, flag, used
from geoknn.cli.parser import given
from geoknn.cli.report import Report
from geoknn.errors import GeoKNNError
from geoknn.saving.archive import read_record, refusing_damage
from geoknn.saving.models import model_from
from geoknn.saving.records import Record
lazy from geoknn.areal.model import AreaModel
lazy from geoknn.cli.area_results import AreaResults, check_area_flags
lazy from geoknn.cli.point_results import Columns, PointResults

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
        kind = record["kind"]
        _check_kind(args, kind)
        command = record.get("command") or _as_command(record["options"])
        model = _model_for_files(record, given(args, "n_jobs"))
    if kind == "areas":
        _for_areas(args, report, model, command)
    else:
        _for_points(args, report, model, command)


def _check_kind(args: Namespace, kind: str) -> None:
    if kind == "neighbor_features":
        raise GeoKNNError("It gives features for another model. Open it with geoknn.load.")
    about, foreign = _KINDS[kind]
    if unfit := used(args, *foreign):
        raise GeoKNNError(f"{flag(unfit[0])} does not apply to a model of {about}.")


def _as_command(options: Record) -> Record:
    """What a command would have saved with a model from Python, whose options say how to read."""
    names = [name for name in ("coordinates", "crs") if options[name] not in (None, "auto")]
    return {"reading": [{name: options[name] for name in names}]}


def _model_for_files(record: Record, threads: dict[str, int]) -> Any:
    """The model, set to take places in WGS84, which is what files are read into."""
    coordinates = None if record["options"]["coordinates"] is None else "auto"
    record["options"] |= {"coordinates": coordinates, "crs": None, "n_jobs": -1} | threads
    if record["kind"] != "areas":
        return model_from(record)
    return model_from(record, AreaModel)


def _for_areas(args: Namespace, report: Report, model: Any, command: Record) -> None:
    check_area_flags(args)
    files = Files(args, report, command["reading"])
    model = model.named_beside(files.columns_of_places())
    types = model.attribute_types_
    if model.kind == "count" and model.weight_column_:
        types = types | {model.weight_column_: "float64"}
    areas = model.fitted_areas()
    are_published = command.get("are_published", True)
    if are_published:  # which a map tells by their being the areas' own
        areas = areas.assign(**model.published_)
    with report.step():
        results = AreaResults(files, areas, model.published_, types)
    with files.writing():
        results.write(
            model, are_ratios=command.get("are_ratios", False), are_published=are_published
        )


def _for_points(args: Namespace, report: Report, model: Any, command: Record) -> None:
    if not args.at and (unplaced := used(args, "output", "explain")):
        raise GeoKNNError(f"{flag(unplaced[0])} needs --at, the places to estimate.")
    files = Files(args, report, command["reading"])
    if model.attributes_ and not model.has_column_names_:
        raise GeoKNNError("The model's attributes have no names. Fit it to a DataFrame.")
    are_labels = is_classifier(model)
    columns = Columns(
        target=model.target_name_ or ("label" if are_labels else "value"),
        id=model.id_name_,
        types=model.attribute_types_,
        has_places=model.coordinates is not None,
        are_labels=are_labels,
        is_target_text=are_labels and model.classes_.dtype.kind != "b",
    )
    with report.step():
        results = PointResults(files, files.at, columns, cache(model.fitted_data))
    with files.writing():
        results.write(model)
