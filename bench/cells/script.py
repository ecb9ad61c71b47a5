"""The script that a user of NumPy, pandas or Polars would run in place of `weld-run`.

It gets the code of the case's function in a file, so that it imports only what that user would.
"""

import marshal
import sys
import types
from collections.abc import Callable
from typing import Any

Inputs = dict[str, list[str]]
"""The path of each file, and the columns that are needed of it."""


def _function(code: types.CodeType, **modules: Any) -> Callable[..., Any]:
    return types.FunctionType(code, globals() | modules)


def with_numpy(code: types.CodeType, inputs: Inputs, output: str) -> None:
    import numpy as np

    arrays = [np.load(path, mmap_mode="r") for path in inputs]
    np.save(output, _function(code, np=np)(*arrays))


def with_pandas(code: types.CodeType, inputs: Inputs, output: str) -> None:
    import numpy as np
    import pandas as pd

    def read(path: str, columns: list[str]) -> Any:
        if ".csv" in path:
            return pd.read_csv(path, usecols=columns, engine="pyarrow")
        if path.endswith(".jsonl"):
            return pd.read_json(path, lines=True, engine="pyarrow")
        return (pd.read_feather if path.endswith(".arrow") else pd.read_parquet)(
            path, columns=columns
        )

    frames = [read(path, columns) for path, columns in inputs.items()]
    result = _function(code, np=np, pd=pd)(*frames)
    frame = pd.DataFrame([result] if np.isscalar(result) else result).rename(columns=str)
    if any(frame.index.names):
        frame = frame.reset_index()
    (frame.to_csv if output.endswith(".csv") else frame.to_parquet)(output, index=False)


def with_polars(code: types.CodeType, inputs: Inputs, output: str) -> None:
    import polars as pl

    def scan(path: str) -> Any:
        if ".csv" in path:
            return pl.scan_csv(path)
        if path.endswith(".jsonl"):
            return pl.scan_ndjson(path)
        return pl.scan_ipc(path) if path.endswith(".arrow") else pl.scan_parquet(path)

    query = _function(code)(pl, *map(scan, inputs))
    if output.endswith(".csv"):
        query.sink_csv(output)
    else:
        query.sink_parquet(output, compression="snappy")  # As pandas and DuckDB do.


LIBRARIES: dict[str, Callable[[types.CodeType, Inputs, str], None]] = {
    "numpy": with_numpy,
    "pandas": with_pandas,
    "polars": with_polars,
}

if __name__ == "__main__":
    sys.tracebacklimit = 0  # The report has one line for a failure.
    with open(sys.argv[1], "rb") as job:
        library, *arguments = marshal.load(job)
    LIBRARIES[library](*arguments)
