"""Where rows come from: a table of Spark's, or what one of its shuffles makes of other rows."""

from __future__ import annotations

import functools
import uuid
import weakref
from collections.abc import Callable, Sequence
from typing import Any

import pandas as pd
import pyarrow as pa
from pyspark.sql import Column, DataFrame, SparkSession, functions
from pyspark.sql.pandas.types import from_arrow_schema, to_arrow_schema
from pyspark.sql.types import (
    FloatType,
    FractionalType,
    NumericType,
    StringType,
    StructField,
    UserDefinedType,
)

from weld import _native
from weld._cluster import columns, jobs, shipping
from weld._cluster.columns import name_at
from weld._cluster.expressions import Expression, Rows
from weld._cluster.iterations import Iterations
from weld._errors import UnsupportedError

# A sample's list type names its column in a table, which knows the width of its matrix.
_ORIGIN = b"weld.origin"
_tables: weakref.WeakValueDictionary[str, Table] = weakref.WeakValueDictionary()


class Input:
    """A frame as it is now, whatever is assigned to it later."""

    def __init__(self, frame: Rows) -> None:
        self.frame = type(frame)(frame._node, frame._sample)
        self.node, self.sample = frame._node, frame._sample

    def read(self, positions: Sequence[int], loop: Iterations | None) -> DataFrame:
        if isinstance(self.node.host, Source):
            return self.node.host.select(positions, loop)
        sample = self.sample.iloc[:, list(positions)]
        labels = list(sample.columns)
        if len(labels) == self.sample.shape[1]:
            return jobs.frame_of(self.node, sample, loop)
        placement = _native.place("getitem", "[]", [("", self.frame), ("", labels)])
        return jobs.frame_of(Expression("{}[{}]", self.frame, labels).node(placement), sample, loop)


class Source:
    def __init__(self, name: str, sample: pd.DataFrame, inputs: Sequence[Input]) -> None:
        if not sample.columns.is_unique:
            twice = sample.columns[sample.columns.duplicated()][0]
            raise UnsupportedError(f"{name} has two columns named {twice!r}: rename one")
        self.name, self.sample, self.inputs = name, sample, inputs

    def node(self, key: Any) -> _native.Node:
        """The key tells it from others of the same inputs."""
        inputs = [it.node for it in self.inputs]
        return _native.Node.source(self, shipping.dumps((self.name, key)), inputs)

    def select(self, positions: Sequence[int], loop: Iterations | None) -> DataFrame:
        """These columns, named by their new positions."""
        raise NotImplementedError

    def read(
        self, labels: list[str] | None, loop: Iterations | None
    ) -> tuple[DataFrame, pd.DataFrame]:
        """The rows, and their sample. They have those of the labels that they know, or else one."""
        positions = self._positions(labels)
        return self.select(positions, loop), self.sample.iloc[:, positions]

    def _positions(self, labels: list[str] | None) -> list[int]:
        known = enumerate(self.sample.columns)
        return [at for at, label in known if labels is None or label in labels] or [0]

    def explain(self, labels: list[str] | None) -> str:
        read = ", ".join(map(str, self.sample.columns[self._positions(labels)]))
        inputs = [text for it in self.inputs for text in jobs.explain([it.node])]
        return "\n".join([f"{self.name} ({read})", *inputs])


def _renamed(frame: DataFrame, wanted: Sequence[Column]) -> DataFrame:
    return frame.select([column.alias(name_at(at)) for at, column in enumerate(wanted)])


def _picked(frame: DataFrame, positions: Sequence[int]) -> DataFrame:
    return _renamed(frame, [frame[name_at(at)] for at in positions])


def _readable(column: Column, field: StructField) -> Column:
    if isinstance(field.dataType, UserDefinedType) and field.dataType.simpleString() == "vector":
        from pyspark.ml.functions import vector_to_array  # noqa: PLC0415

        return functions.when(column.isNotNull(), vector_to_array(column))
    # Spark would match text by its collation, and pandas matches it exactly.
    if isinstance(field.dataType, StringType):
        return column.cast(StringType())
    # As in `toPandas`, times are those of the session's zone.
    return column.cast("timestamp_ntz") if field.dataType.typeName() == "timestamp" else column


class Table(Source):
    def __init__(self, frame: DataFrame) -> None:
        if not frame.columns:
            raise UnsupportedError("the table has no columns")
        self.original, self.key = frame, uuid.uuid4().hex
        plain = frame.toDF(*map(name_at, range(len(frame.columns))))
        self._frame = _renamed(plain, [_readable(plain[it.name], it) for it in plain.schema])
        kinds = to_arrow_schema(self._frame.schema, timezone="UTC").types
        empty = {at: pd.Series(dtype=self._dtype(at, kind)) for at, kind in enumerate(kinds)}
        super().__init__("a table", pd.DataFrame(empty).set_axis(frame.columns, axis=1), [])
        self.width_at = functools.cache(functools.partial(_first_length, self._frame))
        _tables[self.key] = self

    def _dtype(self, position: int, kind: pa.DataType) -> Any:
        if pa.types.is_list(kind):
            origin = {_ORIGIN: f"{self.key} {position}"}
            kind = pa.list_(kind.value_field.with_nullable(True).with_metadata(origin))
        return columns.dtype_of(kind)

    def select(self, positions: Sequence[int], loop: Iterations | None) -> DataFrame:
        return _picked(self._frame, positions)

    def read(
        self, labels: list[str] | None, loop: Iterations | None
    ) -> tuple[DataFrame, pd.DataFrame]:
        """A null makes floats of all blocks of small integers, or the others would wrap."""
        frame, sample = super().read(labels, loop)
        small = [label for label in sample if label in self._small]
        return frame, sample.astype({it: float for it in small if it in self._with_nulls})

    @functools.cached_property
    def _small(self) -> dict[str, str]:
        pairs = zip(self.sample, self._frame.schema, strict=True)
        kinds = ("byte", "short", "integer")
        return {
            label: it.name for label, it in pairs if it.nullable and it.dataType.typeName() in kinds
        }

    @functools.cached_property
    def _with_nulls(self) -> set[str]:
        tests = [functions.bool_or(functions.isnull(name)) for name in self._small.values()]
        found = zip(self._small, self._frame.agg(*tests).first(), strict=True)
        return {label for label, has_null in found if has_null}


def _first_length(frame: DataFrame, position: int) -> int:
    size = functions.size(name_at(position))
    first = frame.select(size.alias("size")).where("size > 0").first()
    return int(first[0]) if first else 0


def width_of(lists: pd.Series) -> int:
    """That of the first row of the column from which a sample comes."""
    origin = (lists.dtype.pyarrow_dtype.value_field.metadata or {}).get(_ORIGIN, b" ")
    key, position = origin.decode().split(" ")
    width = _tables[key].width_at(int(position)) if key in _tables else 0
    if not width:
        raise UnsupportedError(f"column {lists.name!r} has no row that tells its matrix's width")
    return width


class Local(Source):
    def __init__(self, frame: pd.DataFrame, sample: pd.DataFrame) -> None:
        super().__init__("a local frame", sample, [])
        self._frame = frame

    def select(self, positions: Sequence[int], loop: Iterations | None) -> DataFrame:
        frame = self._frame.iloc[:, list(positions)]
        table = columns.to_table(frame, columns.schema_of(frame))
        schema = from_arrow_schema(table.schema, prefer_timestamp_ntz=True)
        return SparkSession.active().createDataFrame(table, schema)


class Groups(Source):
    """Rows with equal first columns come together, and a function gets whole groups of them."""

    def __init__(
        self, rows: Input, keys: int, finish: Callable[[pd.DataFrame], Sequence[pd.DataFrame]]
    ) -> None:
        super().__init__("a shuffle by key", finish(rows.sample)[0], [rows])
        self._keys, self._finish = keys, finish

    def select(self, positions: Sequence[int], loop: Iterations | None) -> DataFrame:
        [rows] = self.inputs
        frame = rows.read(range(rows.sample.shape[1]), loop)
        grouped = frame.repartition(*(_key(frame, at) for at in range(self._keys)))
        finished = jobs.mapped(grouped, rows.sample, self._finish, self.sample, is_whole=True)
        return _picked(finished, positions)


def _key(frame: DataFrame, position: int) -> Column:
    """To pandas, NaN is a null."""
    column, kind = frame[name_at(position)], frame.schema[position].dataType
    is_float = isinstance(kind, FractionalType) and kind.typeName() != "decimal"
    return functions.when(~functions.isnan(column), column) if is_float else column


class Join(Source):
    """The columns of the left side, and then those of the right that are no shared keys."""

    def __init__(
        self, sides: Sequence[Input], keys: list[tuple[int, int]], how: str, sample: pd.DataFrame
    ) -> None:
        super().__init__(f"a{'n' * (how[0] in 'io')} {how} join", sample, sides)
        self._keys, self._how = keys, how
        left, right = (side.sample.columns for side in sides)
        self._shared = {a: b for a, b in keys if left[a] == right[b]}
        self._origins = [(0, at) for at in range(len(left))]
        self._origins += [(1, at) for at in range(len(right)) if at not in self._shared.values()]

    def select(self, positions: Sequence[int], loop: Iterations | None) -> DataFrame:
        wanted = [self._origins[at] for at in positions]
        keys = [origin for pair in self._keys for origin in enumerate(pair)]
        frames, known, kinds = [], {}, {}
        for side, rows in enumerate(self.inputs):
            own = sorted({at for of, at in wanted + keys if of == side})
            frame = rows.read(own, loop)
            names = [f"{'lr'[side]}{at}" for at in own]
            read = [_key(frame, n) if (side, at) in keys else frame[n] for n, at in enumerate(own)]
            frames.append(
                frame.select([it.alias(name) for it, name in zip(read, names, strict=True)])
            )
            for at, name, field in zip(own, names, frame.schema, strict=True):
                known[side, at], kinds[side, at] = functions.col(name), field.dataType
        pairs = {}
        for a, b in self._keys:
            self._check(kinds[0, a], kinds[1, b], a, b)
            pairs[a, b] = [known[0, a], known[1, b]]
            # Outside its ANSI mode, Spark would round an integer to a single float.
            if kinds[0, a] != kinds[1, b] and FloatType() in (kinds[0, a], kinds[1, b]):
                pairs[a, b] = [it.cast("double") for it in pairs[a, b]]
        matches = [x.eqNullSafe(y) for x, y in pairs.values()]
        if self._how in ("right", "outer"):
            for a, b in self._shared.items():
                known[0, a] = functions.coalesce(*pairs[a, b])
        return _renamed(frames[0].join(frames[1], matches, self._how), [known[it] for it in wanted])

    def _check(self, left: Any, right: Any, a: int, b: int) -> None:
        """Spark would convert one key to the other's type, and categories travel as codes."""
        x, y = self.inputs[0].sample.iloc[:, a], self.inputs[1].sample.iloc[:, b]
        if any(isinstance(it.dtype, pd.CategoricalDtype) for it in (x, y)):
            is_alike = x.dtype == y.dtype and x.cat.categories.equals(y.cat.categories)
        elif any(isinstance(it.dtype, pd.PeriodDtype) for it in (x, y)):
            is_alike = x.dtype == y.dtype
        else:
            is_alike = left == right or all(isinstance(it, NumericType) for it in (left, right))
        if not is_alike:
            raise ValueError(f"cannot merge {x.name!r} of {x.dtype} with {y.name!r} of {y.dtype}")


class Union(Source):
    def __init__(self, parts: Sequence[Input]) -> None:
        super().__init__("a concatenation", parts[0].sample, parts)

    def select(self, positions: Sequence[int], loop: Iterations | None) -> DataFrame:
        frames = [part.read(positions, loop) for part in self.inputs]
        return functools.reduce(lambda a, b: a.union(b), frames)
