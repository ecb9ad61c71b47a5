"""Calls a function on samples of its arguments, to learn what it gives."""

from __future__ import annotations

import contextvars
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np

from weld import _native
from weld._errors import AnnotationError, broken
from weld._owning import is_table
from weld._replay import Parts
from weld._split import checking, tables, values
from weld._split.annotations import Annotation
from weld._split.keys import ByKey, Part
from weld._split.matching import Input, Matching
from weld._split.ports import Annotated, Port, input_port, result_port
from weld._split.types import Axis, Reduction, Split, rows

# The nanoseconds that a call takes however small its piece: on arrays, and on anything else.
_OVERHEADS = 8_000, 30_000
# What each byte of a broadcast array or of a reduction adds to that, up to a bound.
_NANOSECONDS_PER_BYTE, _MOST_ADDED = 0.125, 1_000_000
# What a column of a piece adds, and a row of a table that is looked up, whose index each call makes
# anew. An item of Python's takes several times as long.
_COLUMN_TIME, _ROW_TIME, _ROWS_PER_ITEM = 10_000, 10, 16


@dataclass(frozen=True)
class Arguments:
    """Those of a call, with gaps for the pieces."""

    whole: list[Any]
    # For each gap, its position and the number of its piece.
    gaps: list[tuple[int, int]]
    # Those of the last arguments.
    names: list[str]

    def apply(self, function: Callable[..., Any], pieces: Sequence[Any]) -> Any:
        given = self.whole.copy()
        for position, number in self.gaps:
            given[position] = pieces[number]
        if not self.names:
            return function(*given)
        count = len(given) - len(self.names)
        return function(*given[:count], **dict(zip(self.names, given[count:], strict=True)))


class Rehearsal:
    def __init__(
        self,
        annotation: Annotation,
        matching: Matching,
        given: list[Any],
        names: list[str],
        count: int,
    ) -> None:
        """`given` has the sample of each argument that is sampled natively, and else its value."""
        self._annotation, self._matching, self._given = annotation, matching, given
        inputs = matching.inputs
        self._own = [_loaded(values.read_only(given[it.position])) for it in inputs]
        self.samples = _samples(inputs, self._own, count)
        self._pieces = list(map(_as_piece, inputs, self.samples))
        places = matching.places
        whole = [
            values.read_only(it) if at is None else None
            for it, at in zip(given, places, strict=True)
        ]
        gaps = [(position, at) for position, at in enumerate(places) if at is not None]
        self._arguments = Arguments(whole, gaps, names)

    def are_rows_aligned(self) -> bool:
        """pandas pairs rows by their labels, and pieces pair them by position."""
        for group in (self._own, self.samples):
            pairs = zip(self._matching.inputs, group, strict=True)
            indexes = [it.index for own, it in pairs if own.ty == rows and is_table(it)]
            if not all(index.equals(indexes[0]) for index in indexes[1:]):
                return False
        return True

    def run(self, function: Callable[..., Any]) -> None:
        with np.errstate(all="ignore"):
            result = self._arguments.apply(function, self._pieces)
        self._function = function
        self.container = type(result) if isinstance(result, tuple) else None
        self._returned = list(result) if self.container else [result]
        pairs = zip(self._matching.inputs, self._pieces, strict=True)
        changed = {id(piece): it.position for it, piece in pairs if it.is_changed}
        # Each part that it returns: `None`, the position of an argument, or `...` for a result.
        self.parts = [it if it is None else changed.get(id(it), ...) for it in self._returned]

    def refuse_writes(self) -> None:
        """A write to a piece that is no array would be lost in silence."""
        split = zip(self._matching.inputs, self.samples, self._pieces, strict=True)
        pairs = [(it.position, before, after) for it, before, after in split]
        pairs += zip(range(len(self._given)), self._given, self._arguments.whole, strict=True)
        for position, before, after in pairs:
            if after is None or after is before or type(after) is np.ndarray:
                continue
            if not after.equals(before) if is_table(after) else values.difference(before, after):
                flaw = f"it writes to argument {position + 1}, which `changes` does not name"
                raise broken(self._annotation.name, flaw)

    def annotated(self, reached: list[Any], is_thread_safe: bool) -> Annotated | None:
        annotation, inputs = self._annotation, self._matching.inputs
        ports = list(map(input_port, inputs, self._own))
        changed = [
            port._replace(value=piece.reshape(sample.shape))
            for it, port, piece, sample in zip(
                inputs, ports, self._pieces, self.samples, strict=True
            )
            if it.is_changed
        ]
        found = [
            result_port(annotation.name, split, result, self._matching, self.samples[0])
            for split, result, part in zip(self._gives(), self._returned, self.parts, strict=True)
            if part is ...
        ]
        results = [port for port in found if port]
        if len(results) < len(found):
            return None
        if not results and not changed:
            raise broken(annotation.name, "it returns nothing, and `changes` names no argument")
        halo = annotation.halo
        halo = self._arguments.apply(halo, self._pieces) if callable(halo) else halo
        are_vectors = all(port.dtype is not None for port in (*ports, *results))
        return Annotated(
            annotation.name,
            self._on_pieces(results),
            self._on_whole() if annotation.is_ready_made and are_vectors and not changed else None,
            [(it.position, port) for it, port in zip(inputs, ports, strict=True)],
            changed,
            results,
            max(halo, self._matching.halo),
            annotation.is_thread_safe and is_thread_safe,
            _OVERHEADS[not are_vectors] + self._added_overhead(results, reached),
        )

    def check(self, annotated: Annotated, inputs: list[Any], rounds: int) -> None:
        with np.errstate(all="ignore"):
            quiet = annotated._replace(on_pieces=self._on_pieces(annotated.results))
        try:
            _native.check_pieces(quiet, inputs, rounds)
        except AnnotationError:
            raise
        except Exception as error:
            raise broken(annotated.name, f"it fails on a piece with {error!r}") from error

    def check_on_samples(self, annotated: Annotated, rounds: int) -> None:
        self.check(annotated, self.samples, rounds)
        try:
            self.check(annotated, checking.varied(self._matching.inputs, self.samples), rounds)
        except AnnotationError as error:
            # The function may well refuse such data.
            if error.__cause__ is None:
                raise

    def _gives(self) -> Sequence[Split | None]:
        gives, count = self._annotation.gives, len(self.parts)
        if not isinstance(gives, Sequence):
            return [gives] * count
        if len(gives) != count:
            raise broken(self._annotation.name, f"it returns {count} results, not {len(gives)}")
        return gives

    def _on_pieces(self, results: list[Port]) -> Callable[..., list[Any]]:
        """It sees the context variables of now, among them NumPy's `errstate`."""
        apply, function, context = self._arguments.apply, self._function, contextvars.copy_context()
        kept, is_tuple = [at for at, it in enumerate(self.parts) if it is ...], bool(self.container)
        name, is_keyed = (
            self._annotation.name,
            any(isinstance(it.ty, ByKey) for it in self._matching.inputs),
        )

        def on_pieces(*pieces: Any) -> list[Any]:
            result = context.copy().run(apply, function, pieces)
            return [result[at] for at in kept] if is_tuple else [result] * len(kept)

        def on_objects(*pieces: Any) -> list[Any]:
            given = on_pieces(*(it.table if type(it) is Part else it for it in pieces))
            source = next((it for it in pieces if type(it) is Part), Part(None, None))
            return [
                _finished(name, port, it, source) for port, it in zip(results, given, strict=True)
            ]

        return on_objects if is_keyed or any(it.dtype is None for it in results) else on_pieces

    def _on_whole(self) -> Parts:
        """For when the library is faster than to compile what is around the call."""
        count, function, is_tuple = len(self._given), self._function, bool(self.container)
        gaps = Arguments([None] * count, [(at, at) for at in range(count)], self._arguments.names)

        def on_whole(*args: Any) -> Any:
            result = gaps.apply(function, args)
            return result if is_tuple else (result,)

        return Parts(on_whole)

    def _added_overhead(self, results: list[Port], reached: list[Any]) -> int:
        """A piece must also repay what is done for each column, reading what all pieces share, and
        keeping a reduction's part."""
        reduced = [values.sample_in(it.value) for it in results if isinstance(it.ty, Reduction)]
        shared = [*self._arguments.whole, *reached, *reduced]
        size = sum(it.nbytes for it in shared if type(it) is np.ndarray)
        items = sum(
            len(it) * (1 if is_table(it) else _ROWS_PER_ITEM)
            for it in shared
            if is_table(it) or type(it) in (dict, list, set)
        )
        columns = sum(
            it.shape[1]
            for it, own in zip(self.samples, self._matching.inputs, strict=True)
            if is_table(it) and it.ndim == 2 and own.ty == rows
        )
        return (
            min(int(size * _NANOSECONDS_PER_BYTE), _MOST_ADDED)
            + items * _ROW_TIME
            + columns * _COLUMN_TIME
        )


def _finished(name: str, port: Port, piece: Any, source: Part) -> Any:
    """The piece of a result as its split type takes it."""
    if isinstance(port.ty, ByKey):
        return source.with_result(piece) if source.table is not None else Part(piece, None)
    sample = values.sample_in(port.value)
    if port.ty == rows and is_table(sample) and (flaw := tables.misfit(sample, piece, 0)):
        raise broken(name, f"for a sample and for a piece it gave {flaw}")
    return piece


def _loaded(value: Any) -> Any:
    """Several threads must not read one image's file."""
    if values.is_image(value):
        value.load()
    return value


def _samples(inputs: list[Input], given: list[Any], count: int) -> list[Any]:
    pairs = [
        (it.ty, values.sample_in(value) if it.is_sampled_natively else it.ty.sample(value, count))
        for it, value in zip(inputs, given, strict=True)
    ]
    # Those that earlier calls have left may have other lengths.
    lengths = {ty.length(sample) for ty, sample in pairs if isinstance(ty, Axis)}
    is_cut = len(lengths) > 1
    return [
        ty.split(it, 0, min(lengths)) if is_cut and isinstance(ty, Axis) else it for ty, it in pairs
    ]


def _as_piece(argument: Input, sample: Any) -> Any:
    sample = sample.reshape(-1) if argument.is_flat else sample
    is_copied = argument.is_changed or type(sample) is list or values.is_image(sample)
    return sample.copy() if is_copied else values.read_only(sample)
