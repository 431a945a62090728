"""Plots of a model: its error for each k, and its price index."""

from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
from matplotlib import rc_context
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.ticker import NullLocator

from geoknn.io.outputs import check_outputs, replacing
from geoknn.maps.options import PLOT_EXTENSIONS
from geoknn.maps.scales import LABEL_COLOURS

STYLE: dict[Any, Any] = {
    "text.parse_math": False,  # Two dollar signs in a user's text are not a formula.
    "text.usetex": False,
    "svg.fonttype": "none",  # With the next, text can be searched and edited.
    "pdf.fonttype": 42,
    "hatch.linewidth": 0.4,
    "font.size": 9,
    "text.color": "#1c1c1c",
    "figure.dpi": 160,
    "savefig.dpi": "figure",
    "savefig.bbox": None,
    "savefig.facecolor": "white",
}


@rc_context(STYLE)
def plot_errors_by_k(table: pd.DataFrame, path: str | Path) -> None:
    """Draw each column of a table indexed by k, with its lowest point marked.

    The y-axis is called ``table.columns.name``. `path` ends in .png, .svg or .pdf.
    """
    axes = _new_axes(path)
    for name, errors in table.sort_index().dropna(axis=1, how="all").items():
        (line,) = axes.plot(errors, linewidth=2, label=f"{name} (best k = {errors.idxmin()})")
        axes.plot(errors.idxmin(), errors.min(), "o", color=line.get_color())
    axes.set(xscale="log", xlabel="Neighbours (k)", ylabel=table.columns.name)
    ticks = table.index.sort_values()[:: len(table) // 16 + 1]
    axes.set_xticks(ticks, [str(k) for k in ticks])
    axes.xaxis.set_minor_locator(NullLocator())
    axes.legend(frameon=False)
    _save(axes, path)


@rc_context(STYLE)
def plot_price_index(table: pd.DataFrame, name: str, path: str | Path) -> None:
    """Draw a result of `price_index` for the column `name`, above the number of sales."""
    axes = _new_axes(path)
    steps = np.arange(len(table))
    has_index = table["price_index"].notna().all()
    line = table["price_index" if has_index else "typical_value"].to_numpy()
    axes.plot(steps, line, linewidth=2, marker="o", markersize=3)
    axes.set_title(f"{name}, at constant quality", loc="left")
    axes.set_ylabel(f"Index ({table.index[0]} = 100)" if has_index else "Typical value")
    ticks = steps[:: len(table) // 8 + 1]
    axes.set_xticks(ticks, table.index[ticks].astype(str))
    counts = axes.twinx()
    counts.bar(steps, table["sales"], color="#dcdcdc")
    most = max(table["sales"].max(), 1)
    counts.set(ylim=(0, 6 * most), yticks=[0, most], frame_on=False)
    counts.set_ylabel("Sales", loc="bottom")
    low, high = axes.get_ylim()
    axes.set(ylim=(low - (high - low) / 4, high), zorder=1, facecolor="none")
    _save(axes, path)


def _new_axes(path: str | Path) -> Axes:
    check_outputs([(path, PLOT_EXTENSIONS)])
    axes = Figure(figsize=(6.4, 4), layout="constrained").subplots()
    axes.set_prop_cycle(color=LABEL_COLOURS[::2])
    axes.spines[["top", "right"]].set_visible(False)
    axes.grid(axis="y", color="#e4e4e4")
    return axes


def _save(axes: Any, path: str | Path) -> None:
    with replacing(path) as draft:
        axes.figure.savefig(draft)
