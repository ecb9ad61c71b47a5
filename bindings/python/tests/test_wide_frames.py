"""The columns of a wide frame are gathered into pandas' blocks."""

import numpy as np
import pandas as pd
import pytest
from same_frames import assert_same

import weld

pytestmark = pytest.mark.usefixtures("compile_everything")

DTYPES = ["f8", "i2", "f8", "?", "f8", "Int64", "str", "f4"]
MOVES = {
    "a filter": lambda t: t[t.c0 < 70],
    "no rows": lambda t: t[t.c0 < -1],
    "a sort": lambda t: t.sort_values("c0", kind="stable"),
    "a computed column": lambda t: t.assign(c2=t.c2 * 2, again=t.c4)[t.c0 < 70],
    "an index": lambda t: t[t.c0 < 70].set_index("c2"),
    "both sides of a join": lambda t: t.merge(t[t.c2 < 9], on="c1"),
    "rows that a join misses": lambda t: t.merge(t[t.c2 < 9], "left", on="c1"),
}


def wide(rows, width, dtypes=DTYPES):
    rng = np.random.default_rng(width)
    columns = (pd.Series(rng.integers(0, 100, rows)) for _ in range(width))
    return pd.DataFrame(
        {f"c{at}": it.astype(dtypes[at % len(dtypes)]) for at, it in enumerate(columns)}
    )


@pytest.mark.parametrize("move", MOVES)
def test_moved_rows_are_pandas(move):
    assert_same(weld.fuse(MOVES[move])(wide(300, 100)), MOVES[move](wide(300, 100)))


@pytest.mark.parametrize(("width", "blocks"), [(65, 1), (600, 3)])
def test_a_block_is_one_loop_and_may_be_written(width, blocks):
    table, fused = wide(5000, width, ["f8"]), weld.fuse(MOVES["a filter"])
    got, expected = fused(table), MOVES["a filter"](table)
    assert got._mgr.nblocks == blocks
    assert all(it.values.flags.c_contiguous for it in got._mgr.blocks)
    for frame in (got, expected):
        frame.iloc[3, 7] = -1
    assert_same(got, expected)
    assert_same(table, wide(5000, width, ["f8"]))
