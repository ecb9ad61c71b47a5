"""Text in small letters or capitals, which is read by words while it is ASCII."""

import pandas as pd
import pyarrow as pa
import pytest
from same_frames import assert_same

import weld

EVERY_BYTE = [chr(code) * 3 + "Zz" for code in range(128)]
SHORT = [*EVERY_BYTE, "", None, "Apple", "aPPLE", "APPLE", "apple\0", "@[`{", "K"]
LONG = [*SHORT, "Apple Pie With Cream", "APPLE PIE WITH CREAM", "crab APPLE", "Pineapple" * 5]
KELVIN = "\u212a"


def uses(df, method):
    def recased(column):
        return column.str.lower() if method == "lower" else column.str.upper()

    text, own = recased(df.text), getattr(str, method)
    pieces = [
        own(piece) for piece in ("apple", "k", "apple pie with cream", "@[`{", "Pineapple" * 5)
    ]
    return (
        *(test(piece) for piece in pieces for test in (text.str.startswith, text.str.endswith)),
        text == pieces[2],
        text.isin(pieces),
        text.str.upper().str.lower() == "apple",
        text.str.strip() == pieces[0],
        text.str[1:-1],
        text.nunique(),
        df.n.groupby(text).sum(),
        df.assign(text=text).merge(df, on="text").n_y.sum(),
        recased(df[df.n % 2 == 0].text) != pieces[0],
    )


def frame_of(texts, arrow_type):
    """In two chunks, of which the first has text before its start that is not ASCII."""
    chunks = [pa.array(["é", *texts[:50]], arrow_type)[1:], pa.array(texts[50:], arrow_type)]
    column = pd.arrays.ArrowExtensionArray(pa.chunked_array(chunks))
    return pd.DataFrame({"text": column, "n": range(len(texts))})


@pytest.mark.parametrize("method", ["lower", "upper"])
@pytest.mark.parametrize("arrow_type", [pa.string(), pa.large_string()], ids=str)
@pytest.mark.parametrize(
    "texts", [SHORT, LONG, [*SHORT, KELVIN]], ids=["short", "long", "last is not ASCII"]
)
def test_each_use_agrees(texts, arrow_type, method, compile_everything):
    df = frame_of(texts, arrow_type)
    assert_same(weld.fuse(uses)(df, method), uses(df, method))
    assert "fallback" not in str(weld.fuse(uses).explain(df, method))


@pytest.mark.parametrize(
    "function",
    [
        lambda df: df.text.str.lower().str.startswith("app").sum(),
        lambda df: df.text.str.lower().str.endswith("le").sum(),
        lambda df: (df.text.str.upper() == "APPLE").sum(),
        lambda df: df.text.str.lower().nunique(),
        lambda df: df.text.str.lower().str.strip().isin(["apple", "k"]).sum(),
    ],
)
def test_no_loop_goes_through_a_text(function):
    programs = weld.fuse(function).explain(frame_of(SHORT, pa.large_string())).programs
    assert programs
    assert not any("|c|" in str(it) or "merger[u8" in str(it) for it in programs)
