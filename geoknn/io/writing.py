"""Writing a table to a file."""

from pathlib import Path

import pandas as pd


def write(frame: pd.DataFrame, path: str | Path) -> None:
    """Write a table in the format that the extension names."""
    suffix = Path(path).suffix
    if suffix == ".csv":
        frame.to_csv(path, index=False)
    elif suffix == ".parquet":
        frame.to_parquet(path)
    else:
        frame.to_file(path)
