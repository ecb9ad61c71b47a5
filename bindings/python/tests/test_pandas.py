"""Each of pandas' compiled operations gives what pandas gives, and so does each that falls back.

A case is the body of a function of some `frames`, whose last statement gives its results.
In place of the column `x` it runs with each of those that its heading names.
"""

import ast
import functools
import re

import numpy as np
import pandas as pd
import pyarrow as pa
import pytest
from pipeline_writer import Pipeline
from random_pipelines import fallback_reasons, judge
from same_frames import assert_same

import weld

ROWS = 60
WORDS = ["apple", "Straße", " İstanbul\u3000", "\u00a0ΟΔΟΣ", "", "𐐀🙂ⱥ", "a.b", "apple pie"]

INTEGERS = "i8 i1 u4 Int64 UInt8 arrow_i4"
FLOATS = "f8 f4 Float32 arrow_f8"
NUMBERS = f"{INTEGERS} {FLOATS}"
TEXTS = "text string arrow_text"
TIMES = "moment arrow_moment"
ORDERED = f"{NUMBERS} {TEXTS} {TIMES} zoned grade"
EVERY = f"{ORDERED} flag boolean arrow_flag"


@functools.cache
def frames():
    rng = np.random.default_rng(0)

    def column(values, dtype):
        drawn = pd.Series(rng.choice(values, ROWS)).astype(dtype)
        holds_missing = not isinstance(drawn.dtype, np.dtype) or drawn.dtype.kind in "fM"
        return drawn.mask(rng.random(ROWS) < 0.2) if holds_missing else drawn

    moments = np.datetime64("2024-02-27", "us") + np.arange(0, 3000, 173).astype("m8[h]")
    kinds = [
        (np.arange(9), {"i8": "i8", "i1": "i1", "u4": "u4", "arrow_i4": "int32[pyarrow]"}),
        (np.arange(9), {"Int64": "Int64", "UInt8": "UInt8"}),
        (np.arange(-8, 20) / 4, {"f8": "f8", "f4": "f4", "Float32": "Float32"}),
        (np.arange(-8, 20) / 4, {"arrow_f8": "double[pyarrow]"}),
        (WORDS, {"text": "str", "string": "string", "arrow_text": "large_string[pyarrow]"}),
        (moments, {"moment": "M8[us]", "arrow_moment": "timestamp[us][pyarrow]"}),
        ([False, True], {"flag": "bool", "boolean": "boolean", "arrow_flag": "bool[pyarrow]"}),
        (["low", "high"], {"grade": pd.CategoricalDtype(["low", "unseen", "high"], ordered=True)}),
        (np.arange(4), {"k": "i8"}),
        ([np.iinfo("i8").min, np.iinfo("i8").max, 1], {"huge": "i8"}),
        ([1.5, np.inf, 2.0], {"endless": "f8"}),
    ]
    df = pd.DataFrame({n: column(v, dtype) for v, named in kinds for n, dtype in named.items()})
    df["zoned"] = df.moment.dt.tz_localize("UTC").dt.tz_convert("America/New_York")
    df["opaque"] = df.text.astype(object)
    other = df.iloc[5:14].reset_index(drop=True)
    numbered = pd.DataFrame(rng.integers(0, 5, (ROWS, 3)))
    objects = df[["k", "f8", "i8"]].set_axis(pd.Index(["k", "f8", "i8"], dtype=object), axis=1)
    hourly = df[["k", "f8"]].set_axis(pd.date_range("2024", periods=ROWS, freq="h", name="when"))
    named = df[["k", "f8"]].set_axis(pd.Index([f"r{n}" for n in range(ROWS)], name="label"))
    return dict(df=df, other=other, numbered=numbered, objects=objects, hourly=hourly, named=named)


# What stands for `SAMPLE`.
SAMPLES = dict.fromkeys(NUMBERS.split(), "3") | dict.fromkeys(TEXTS.split(), "'apple'")
SAMPLES |= dict.fromkeys(TIMES.split(), "pd.Timestamp('2024-03-05 05:00')")
SAMPLES |= dict.fromkeys(["flag", "boolean", "arrow_flag"], "True")
SAMPLES |= {"zoned": "pd.Timestamp('2024-03-05 05:00', tz='UTC')", "grade": "'high'"}

COMPILED = {
    EVERY: [
        "df.x.isna(), df.x.notna(), df.x.dropna(), df.x.count(), df.x.nunique()",
        "df.x == SAMPLE, df.x != SAMPLE, df.x.isin([SAMPLE])",
        "df.x.fillna(SAMPLE), df.x.where(df.k > 1), df.x.mask(df.k > 1, SAMPLE)",
        "df.x.shift(2), df.x.shift(-1, fill_value=SAMPLE)",
        "df.x.min(), df.x.max(), df.x.max(skipna=False)",
        "df.x.value_counts(dropna=False), df.x.unique(), df.x.drop_duplicates(keep='last')",
        "df[['x', 'k']].value_counts(), df.value_counts('x', normalize=True, dropna=False)",
        "df.groupby('x').i8.sum(), df.groupby(['k', 'x'], sort=False, dropna=False).size()",
        "df.groupby('k').x.agg(['min', 'max', 'first', 'last', 'count', 'nunique'])",
        "df.groupby('k').x.shift(), df.groupby('k').x.transform('max')",
        "df.sort_values('x').k, df.sort_values(['x', 'k'], ascending=False).head(7).i8",
        "df[['x', 'k']].merge(other[['x', 'opaque']], how='left')",
        "pd.concat([df[['x', 'k']], other[['k']], other[['x']]])",
    ],
    NUMBERS: [
        "df.x + df.f8, df.x * 2, 1 / df.x, df.x // 2, df.x ** 2, df.x.abs(), df.x.clip(1, 3)",
        "np.floor(df.x), np.sqrt(df.x.abs() * 1.0), np.isnan(df.x), np.maximum(df.x, df.k)",
        "df.x - df.x.min(), df.x.fillna(df.x.max()), df.x.between(1, 3)",
        "df.x.astype('float64'), df.x.where(df.flag, df.k), df.x.fillna(df.k)",
        "df.x.cumsum(), df.groupby('k').x.cumsum(), df.groupby('text').x.cumsum()",
        "df.x.rolling(4, center=True).sum(), df.x.rolling(41, 2, center=True).mean()",
        "df.x.sum(), df.x.mean(), df.x.std(ddof=0), df.x.median(), df.x.var(skipna=False)",
        "df.x.sum(min_count=1), df.x.sum(min_count=1000), df.x.sum(skipna=False)",
        "df.x.quantile(0.3), df.x.quantile([0, 0.5, 0.99]), df[['x', 'k']].quantile()",
        "df[['x', 'k']].sum(), df[['x', 'k']].mean(), df[['x', 'k']].min()",
        "t = df[['x', 'k', 'endless']]; t.min(axis=1), t.median(axis=1)",
        "df[['x', 'k']].sum(axis=1, skipna=False), df[['x', 'text']].count(axis=1)",
        "t = df[['x']].assign(n=df.x); t.sum(axis=1), t.mean(axis=1), t.var(axis=1), t.max(axis=1)",
        "df.groupby('k').x.agg(['sum', 'mean', 'std', 'median']), df.groupby('k').x.quantile(0.3)",
        "df.pivot_table('x', 'k', 'flag', 'sum', fill_value=0)",
        "df.groupby(['grade', 'k'], observed=False).x.agg(['sum', 'mean', 'max', 'size'])",
        "df.nlargest(5, 'x').k, df.nsmallest(5, ['k', 'x']).i8, df.x.nlargest(4, keep='last')",
        "df.nlargest(5, ['k', 'x'], keep='all').i8, df.x.nsmallest(55, keep='all')",
        "pd.cut(df.x, [0, 2, 5]), pd.cut(df.x, [0, 2, 5], labels=False, right=False)",
        "df.x.map({1: 7, 2: 0}), df.x.map({1: 'one'}), df.x.replace({1: 2, 2: 1})",
        "(df.x * 1).to_numpy(), df.x.to_numpy('f8', na_value=np.nan), np.where(df.flag, df.x, 1)",
        "np.select([df.k > 2, df.flag], [df.x, df.k], 5)",
        "df.x.corr(df.f8), df.x.idxmax(), df.x.idxmin()",
        "pd.concat([df.x, other.k], ignore_index=True)",
    ],
    f"i8 i1 u4 huge Int64 arrow_i4 {FLOATS} {TIMES} zoned": [
        "df.x.diff(), df.x.diff(-2), df.groupby('k').x.diff()"
    ],
    "i8 i1 u4 Int64": ["df.x // df.k, df.x % df.k, df.x // 0"],
    "i1 u4 f4": [
        "df.x.where(df.flag, df.f8), df.x.where(df.flag, df.huge), df.x.mask(df.k > 9, df.f8)"
    ],
    f"{TEXTS} grade": [
        "df.x.str.lower(), df.x.str.upper(), df.x.str.strip(), df.x.str.rstrip(), df.x.str.len()",
        "df.x.str[1:3], df.x.str.slice(-2), df.x.str.startswith('a'), df.x.str.endswith('e')",
        "df.x.str.contains('a|ß', na=False), df.x.str.contains('.', regex=False)",
        "df.x.str.contains('^a.+e'), df.x.str.match('[aS]p?', na=True), df.x.str.count('p+|ß')",
        "df.x.str[5:], df.x.str[2:9], df.x.str.fullmatch('a[^ ]*')",
        "df.x.map({'apple': 1, 'high': 2}), df.x.map({'apple': 'fruit', 'low': 'down'})",
    ],
    TEXTS: ["df.x.replace('apple', 'pear'), df.x.replace(['', 'a.b'], np.nan), df.x < 'b'"],
    TIMES: ["df.x.dt.year, df.x.dt.dayofyear, df.x.dt.hour"],
    f"{TIMES} zoned": ["df.x > SAMPLE, df.x <= df.x.shift(), df.x - df.x.min()"],
    "": [
        "df.moment.dt.day_name(), df.moment.dt.month_name()",
        "df.moment > '2024-03-20', df.zoned > '2024-03-05 01:00'",
        "df.pivot_table('f8', 'k', 'text', 'size')",
        "df.pivot_table(index='k'), df.pivot_table(index='k', columns='i8', aggfunc='size')",
        "df.k.where(df.flag, 1.5), df.k.where(df.k < 9, 1.5), df.huge.map({-1: 1, 1: 2})",
        "named[named.k >= 0].drop('r3'), df.k.map(df.groupby('Int64').f8.sum().astype('f8'))",
        "t = other[['f8', 'k']].round(); df[['i1', 'i8']].merge(t, left_on='i1', right_on='f8')",
        "t = df[['f8']].round().rename(columns={'f8': 'k'}); t.merge(other[['k', 'i8']], 'left')",
        "t = df[['f8']].round().rename(columns={'f8': 'k'}); other[['k', 'i8']].merge(t)",
        "df[['huge']].merge(other[['huge', 'k']].astype('f8'), how='left')",
        "df.zoned + pd.Timedelta('1h'), df.nlargest(3, 'zoned').zoned",
        "df.query('k > 1 and text in [\"apple\", \"\"]').opaque, df.loc[df.flag, ['k', 'f8']]",
        "df.dropna(thresh=2, subset=['f8', 'text', 'Int64']).k",
        "df[df.flag].drop(columns='k').rename(columns={'f8': 'n'})",
        "df.groupby('k').f8.sum().drop([1, 2]), df.f8.drop(3), named.drop(index=['r1'])",
        "df.groupby('k').size().reset_index(), df.f8.rename(0).to_frame()",
        "df.groupby('grade', observed=False, as_index=False)[['k', 'f8']].mean()",
        "df.groupby('grade', observed=False, sort=False, dropna=False).size()",
        "df.grade.map({'low': 0, 'unseen': 1, 'high': 2}), df.grade.map({'low': 0, 'high': 0})",
        "df[['a', 'k']] = df[['f8', 'i8']] * 2; df[['b', 'c']] = 0; df",
        "df.loc[df.flag, 'a'] = 1; df.loc[df.flag, 'b'] = 'x'; df.loc[df.k > 9, 'c'] = df.f4; df",
        "df['a'] = df.k * 2; df.loc[df.flag, 'a'] = 0; df",
        "df['a'] = np.where(df.flag, 'yes', 'nö🙂'); df[df.a == 'yes']",
        "df.assign(a=np.select([df.k > 2, df.flag], ['high', ''], 'other'))",
        "pd.concat([named, named[named.k > 1]]), pd.concat([named.f8, df.set_index('text').f8])",
        "hourly[hourly.k > 1], hourly.dropna(), hourly.sort_values('f8'), hourly.nlargest(1, 'k')",
        "hourly[hourly.k > 1].head(2), hourly.k[hourly.k < 9], pd.concat([hourly, hourly])",
        "numbered[numbered[0] > 1][[2, 1]], numbered.groupby(0).sum(), numbered.sum()",
        "numbered['a'] = numbered[1] * 2; numbered, numbered[[0]], numbered.columns.dtype",
        "numbered.reset_index(), numbered.rename(columns={0: 'a'}), numbered[[]].dropna()",
        "numbered.groupby(0, as_index=False)[1].max(), numbered[[0, 1]].merge(numbered[[1, 2]])",
        "objects[objects.k > 1][['f8']], objects.assign(a=1).sum(), objects.groupby('k').mean()",
        "objects.rename(columns={'k': 'a'}), objects.groupby('k', as_index=False).f8.sum()",
        "objects.groupby('k').agg({'f8': 'sum'}), objects.pivot_table('f8', 'k')",
        "objects.groupby('k', as_index=False).size(), objects.quantile(), objects.reset_index()",
        # Each of these once gave a wrong result.
        "named.drop_duplicates('k', ignore_index=True), named.k.drop_duplicates(ignore_index=True)",
        "named[named.k > 9].drop_duplicates(ignore_index=True)",
        "df.groupby('f8').huge.cumsum(), df.groupby('k').endless.cumsum()",
        "df[df.k > 9][['k']].max(axis=1), df[df.k > 9][['f4', 'k']].var(axis=1)",
        "df.f8 != df.Int64, df[df.flag].f8.idxmax(), df[df.k > 9][['arrow_flag']].all(axis=1)",
        "df['a'] = df.k * 1; df.loc[df.k > 9, 'a'] = np.nan; df",
        "df['a'] = df.i1 * 1; df.loc[df.flag, 'a'] = np.nan; df",
        "t = df.endless.astype('double[pyarrow]'); t.var(), t.to_frame().std(), t.median()",
        "t = (df.endless * (df.i8 * 2 - 7)).astype('Float64'); t.sum(), t.groupby(df.k).sum()",
        "df[df.k > 9].k.shift(), df[df.k > 9].flag.shift()",
        "df.sort_values('k').groupby('k').f4.mean(), df.dropna(subset='f4').groupby('k').f4.mean()",
        "df.dropna(subset='f4').sort_values('k').groupby('k', sort=False).f4.mean()",
        "df.endless.quantile([0.5, 1]), df.endless.median(), df.f4 // 0",
    ],
}
FALLING_BACK = [
    "df.text.str.partition('a')",
    "df.zoned.dt.hour",
    "t = df.arrow_f8 * 0; t.value_counts(), t.nunique(), t.isin([0.0]), t.groupby(t).size()",
    "df.arrow_moment - df.moment",
    "df.boolean ^ df.arrow_flag.fillna(False)",
    "df['a'] = df.k * 1; df.loc[df.k > 9, 'a'] = 1.5; df",
    "df.moment - '2024-01-01'",
    "t = hourly.to_period(); t[t.k > 1]",
    "df.f4.replace({0.1: 1})",
    "pd.cut(df.f8, [0, 2]).fillna(1)",
    "df.set_index('zoned').drop(pd.Timestamp('2024-02-27'))",
    "t = df.set_index('opaque').k; pd.concat([t, t[t > 1]])",
    "pd.concat([df[['k']].value_counts(), df[['i8']].value_counts()])",
    "df.arrow_moment > '2024-03-20'",
    "np.select([df.flag], [df.u4], 1)",
    "df[['k', 'f8']].merge(other[['k', 'i8']], how='outer')",
    "df.nlargest(55, ['f8', 'k'])",
    "df.nlargest(5, ['k', 'i8'], keep='last')",
    "pd.concat([hourly, named]).index.dtype",
    "df.k // df.Int64",
    "df.zoned > df.moment",
    "df.f8.drop(100)",
    "df.grade.fillna('absent')",
    "df.text.astype('category')",
]


class Case(Pipeline):
    """Its seed is the number of rows. It gets only the frames and the columns that it names."""

    @property
    def words(self):
        return set(re.findall(r"\w+", " ".join(self.lines)))

    @property
    def parameters(self):
        return [name for name in frames() if name in self.words]

    def arguments(self):
        all_columns = frames()["df"].columns
        unused = all_columns.difference([*self.words, "k", "f8", "i8"])
        named = (frames()[name] for name in self.parameters)
        return [it.head(self.seed).drop(columns=unused, errors="ignore").copy() for it in named]


def case_of(text, column, rows):
    if column:
        text = text.replace(".x", f".{column}").replace("'x'", repr(column))
        text = text.replace("SAMPLE", SAMPLES.get(column, ""))
    *statements, last = text.split("; ")
    results = ast.parse(last, mode="eval").body
    count = len(results.elts) if isinstance(results, ast.Tuple) else 1
    names = tuple(f"r{number}" for number in range(count))
    return Case(rows, (*statements, f"{', '.join(names)} = {last}"), names, 1e-6)


def verdict_of(case):
    """With pandas replaying the deferred steps, and then compiled."""
    for min_elements in (1, 0):
        weld.configure(min_elements=min_elements)
        verdict = judge(case)
        assert verdict.difference is None, case.source + verdict.difference
    return verdict


@pytest.mark.parametrize(
    ("column", "text"),
    [
        (column, text)
        for columns, texts in COMPILED.items()
        for text in texts
        for column in columns.split(" ")
    ],
)
def test_an_operation_compiles(column, text):
    case = case_of(text, column, ROWS)
    verdict = verdict_of(case)
    assert verdict.error is None
    assert verdict.is_compiled, fallback_reasons(case)
    verdict_of(case_of(text, column, 0))


@pytest.mark.parametrize("text", FALLING_BACK)
def test_an_operation_falls_back(text):
    assert verdict_of(case_of(text, "", ROWS)).fallbacks > 0


@pytest.mark.parametrize("first", [-0.0, 0.0])
def test_a_key_of_zero_has_the_sign_of_the_first(first):
    weld.configure(min_elements=0)
    df = pd.DataFrame({"x": [1.0, first, -first, -first], "k": [0, 0, 1, 1]})

    def counts(df):
        return df.x.value_counts(), df.groupby(["k", "x"]).size()

    assert repr(weld.fuse(counts)(df)) == repr(counts(df))


def test_a_type_that_depends_on_an_array_is_asked_for_once():
    weld.configure(min_elements=0)
    series, before = pd.Series([4, 6]), weld.stats()["runs"]
    assert weld.fuse(lambda a, b: a // b)(series, np.array([2, 0])).tolist() == [2, np.inf]
    assert weld.stats()["runs"] - before <= 2


def test_a_surrogate_in_an_array_is_pandas_error():
    weld.configure(min_elements=0)
    with pytest.raises(UnicodeEncodeError):
        weld.fuse(lambda df, texts: df.assign(a=texts))(frames()["df"], np.full(ROWS, "\ud800"))


def test_a_nan_that_is_not_missing_spoils_the_median_of_its_row(compile_everything):
    floats = pd.arrays.ArrowExtensionArray(pa.array([1.0, None, np.nan], from_pandas=False))
    df = pd.DataFrame({"a": floats, "b": [1, 2, 3]})
    assert_same(weld.fuse(lambda df: df.median(axis=1))(df), df.median(axis=1))


@pytest.mark.parametrize("first", [pd.RangeIndex(2, name="row"), pd.Index([7, 3], name="row")])
def test_a_range_keeps_its_name_before_other_integers(first, compile_everything):
    parts = pd.DataFrame({"a": 1}, first), pd.DataFrame({"a": 2}, pd.Index([5, 1, 9], name="id"))
    assert_same(weld.fuse(lambda a, b: pd.concat([a, b]))(*parts), pd.concat(parts))


@pytest.mark.parametrize("unsigned", ["uint8", "uint32", "uint64"])
@pytest.mark.parametrize("signed", ["int8", "int32", "int64"])
def test_a_negative_arrow_integer_meets_an_unsigned_one(signed, unsigned, compile_everything):
    def both_ways(a, b):
        return a < b, b < a, a + b, b + a, -1 + b

    a = pd.Series([-1, 2], dtype=f"{signed}[pyarrow]")
    b = pd.Series([5, 1], dtype=f"{unsigned}[pyarrow]")
    assert_same(weld.fuse(both_ways)(a, b), both_ways(a, b))
