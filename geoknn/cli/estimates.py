"""A model's answers for a batch of places, some of which may be rows that it was fitted to."""

from collections.abc import Hashable
from dataclasses import dataclass
from datetime import date
from functools import cached_property
from typing import Any

import numpy as np
import pandas as pd

from geoknn.errors import notify, withheld_notices
from geoknn.model_selection.leave_one_out import LeaveOneOut


@dataclass
class Estimates:
    """Estimates in which no fitted row sees itself.

    Parameters
    ----------
    value, id : column names or None
        The columns of a batch by which fitted rows are recognised, if it has them.
    are_fitted : bool
        Whether the batches are the fitted rows themselves, with their positions as the index.
    """

    model: Any
    value: Hashable | None = None
    id: Hashable | None = None
    are_fitted: bool = False
    as_of: date | None = None
    interval: float | None = None

    def frame(self, batch: pd.DataFrame) -> pd.DataFrame:
        """The model's `predict_frame`."""
        if self.are_fitted and not self.as_of:
            return self._left_out.of_fitted_rows.iloc[batch.index]
        return self._left_out.at(*self.asked(batch))

    def asked(self, batch: pd.DataFrame) -> tuple[pd.DataFrame, np.ndarray | None]:
        """The places as of the right date, and the fitted row to leave out of each, if any."""
        rows = batch.index.to_numpy() if self.are_fitted else self._recognised(batch)
        places = self.model.as_of(batch, self.as_of) if self.as_of else batch
        return places, rows

    def _recognised(self, batch: pd.DataFrame) -> np.ndarray | None:
        if self.value is None and self.id is None and self.model.date_ not in batch:
            return None
        with withheld_notices():  # estimating reads the batch again
            rows = self.model.find_rows(batch, batch.get(self.value), batch.get(self.id))
        count = (rows >= 0).sum()
        message = (
            "{count} place(s) to estimate are also among the known rows. Each is estimated from "
            "the other rows, so that it does not just get its own answer back."
        )
        notify(message, count)
        return rows if count else None

    @cached_property
    def _left_out(self) -> LeaveOneOut:
        return LeaveOneOut(self.model, self.interval)
