"""Writes what a `for` goes over, and finds the scope of its body."""

from dataclasses import dataclass, replace

from loop_expressions import Scope, Value
from loop_hazards import Hazards
from loop_inputs import BOOL, FLOAT, INT, TEXT


@dataclass(frozen=True)
class Source:
    target: str
    iterable: str
    scope: Scope
    # Rounds where this does not hold must be skipped.
    guard: str | None = None

    @property
    def clause(self):
        return f"for {self.target} in {self.iterable}"


class Sources(Hazards):
    def entered(self, *values, **changes):
        values = self.scope.values + values
        return replace(self.scope, values=values, depth=self.scope.depth + 1, **changes)

    def element_kind(self):
        if self.inputs.has_huge_ints:
            return INT
        return self.pick(
            *[INT] * 8, *[FLOAT] * (30 if self.inputs.has_special_floats else 7), *[TEXT] * 3, BOOL
        )

    def matrix_kind(self):
        return FLOAT if self.element_kind() == FLOAT else INT

    def unpacked(self, iterable, *kinds):
        values = [Value(self.fresh("w" if kind == TEXT else "x"), kind) for kind in kinds]
        target = ", ".join(value.text for value in values)
        if len(kinds) > 1 and self.chance(0.15):
            target = self.fresh("item")
            values = [Value(f"{target}[{place}]", kind) for place, kind in enumerate(kinds)]
        return Source(target, iterable, self.entered(*values))

    def numbered(self, source):
        index = self.fresh("i")
        scope = replace(source.scope, values=(Value(index, INT), *source.scope.values))
        if self.chance(0.15):
            iterable = f"enumerate({source.iterable}, {self.pick('1', 'start=2', '-3')})"
        else:
            iterable, scope = (
                f"enumerate({source.iterable})",
                replace(scope, index=index, cell=None),
            )
        return Source(f"{index}, ({source.target})", iterable, scope, source.guard)

    def sorted_by_key(self, iterable, kind):
        with self.over(Value("v", kind)):
            key = self.of(self.key_kind(), 1)
        return f"sorted({iterable}, key=lambda v: {key}{self.pick('', ', reverse=True')})"

    def elements(self):
        kind = self.element_kind()
        name = self.inputs.sequence(kind)
        can_sort = kind != FLOAT or not self.inputs.has_special_floats
        iterable = self.one_of(
            *[lambda: name] * 12,
            *[lambda: f"{name}[{self.pick('1:', ':-1', '::2', '::-1', '2:20', '-7:', '-2::-3')}]"]
            * 2,
            lambda: f"reversed({name})",
            lambda: self.pick(
                self.sorted_by_key(name, kind), f"sorted({name})" if can_sort else name
            ),
        )
        return self.unpacked(iterable, kind)

    def zipped(self):
        kinds = [self.element_kind() for _ in range(self.pick(2, 2, 2, 3))]
        names = [self.inputs.sequence(kind) + self.pick("", "", "", "[1:]") for kind in kinds]
        return self.unpacked(f"zip({', '.join(names)})", *kinds)

    def records(self):
        kinds = self.pick(INT, TEXT), self.element_kind()
        return self.unpacked(self.inputs.records(kinds), *kinds)

    def entries(self):
        key, kind = self.pick(INT, TEXT), self.element_kind()
        name = self.inputs.mapping(key, kind)
        if self.chance(0.6):
            return self.pick(
                self.unpacked(f"{name}.items()", key, kind), self.unpacked(f"{name}.values()", kind)
            )
        source = self.unpacked(self.pick(name, f"{name}.keys()", f"sorted({name})"), key)
        values = (*source.scope.values, Value(f"{name}[{source.target}]", kind))
        return replace(source, scope=replace(source.scope, values=values))

    def members(self):
        kind = self.pick(INT, TEXT)
        return self.unpacked(f"sorted({self.inputs.members(kind)})", kind)

    def pieces(self):
        return self.unpacked(
            self.inputs.text() + self.pick("", "", ".split()", ".split('a')", ".lower()"), TEXT
        )

    def mixed(self):
        kinds = self.pick((INT, FLOAT), (INT, None), (FLOAT, FLOAT, None), (INT, INT, BOOL))
        # A bool must not pass for an index, which an array would take as a mask.
        source = self.unpacked(self.inputs.mixed(*kinds), INT if kinds == (INT, None) else FLOAT)
        return replace(source, guard=f"{source.target} is not None" if None in kinds else None)

    def indices(self, length):
        return self.one_of(
            *[lambda: f"range({length})"] * 9,
            lambda: self.pick(f"range(1, {length})", f"range({length} - 1)"),
            lambda: self.pick(f"range({length} - 1, -1, -1)", f"reversed(range({length}))"),
            lambda: self.pick(f"range(1, {length}, 2)", f"range({length} - 1, 0, -3)"),
            lambda: f"range(0, {length}, {self.inputs.small()})",
        )

    def indexed(self, iterable=None):
        kind, index = self.element_kind(), self.fresh("i")
        name = self.inputs.sequence(kind)
        values = [Value(index, INT), Value(f"{name}[{index}]", kind)]
        if self.chance(0.15):
            values.insert(1, Value(f"{name}[{index} - 1]", kind))
        iterable = iterable or self.indices(f"len({name})")
        return Source(index, iterable, self.entered(*values, index=index, cell=None))

    def counted(self):
        length = self.inputs.rows()
        return self.unpacked(
            self.pick(f"range({length})", f"range(-5, {length})", f"range({length}, -9, -2)"), INT
        )

    def rows(self):
        kind, index, row = self.matrix_kind(), self.fresh("i"), self.fresh("row")
        if self.chance(0.25):
            scope = self.entered(Value(f"len({row})", INT), row=Value(row, kind))
            return Source(row, self.inputs.ragged(kind), scope)
        name, is_array = self.inputs.matrix(kind)
        if self.chance(0.35):
            scope = self.entered(Value(f"{row}[{self.pick(0, -1)}]", kind), row=Value(row, kind))
            source = Source(row, name, scope)
            return self.numbered(source) if self.chance(0.5) else source
        length = f"{name}.shape[0]" if is_array and self.chance(0.6) else f"len({name})"
        # The inner loop closes the bracket.
        row = Value(
            f"{name}[{index}, " if is_array and self.chance(0.8) else f"{name}[{index}][", kind
        )
        return Source(
            index, self.indices(length), self.entered(Value(index, INT), index=index, row=row)
        )

    def outer_source(self):
        if self.chance(0.35):
            return self.one_of(*[self.indexed] * 9, self.counted)
        source = self.one_of(
            *[self.elements] * 12,
            *[self.zipped] * 3,
            *[self.records, self.entries, self.pieces] * 2,
            *[self.mixed, self.members],
        )
        return self.numbered(source) if self.chance(0.3) else source

    def columns(self):
        row, index = self.scope.row, self.scope.index
        if row.text.isidentifier():
            source = self.unpacked(row.text, row.kind)
            return replace(source, scope=replace(source.scope, row=None))
        column = self.fresh("j")
        values = Value(column, INT), Value(f"{row.text}{column}]", row.kind)
        scope = self.entered(*values, cell=(index, column), row=None)
        return Source(column, self.indices(self.inputs.columns()), scope)

    def triangle(self):
        index, length = self.scope.index, self.inputs.rows()
        bounds = [index, f"{index} + 1", f"{index} + 1, {length}", f"max(0, {index} - 3), {index}"]
        source = self.indexed(f"range({self.pick(*bounds)})")
        return replace(
            source, scope=replace(source.scope, index=self.pick(index, index, source.target))
        )

    def inner_source(self):
        if self.scope.row:
            return self.columns()
        writers = [
            lambda: self.unpacked(f"range({self.leaf(INT)} % 5)", INT),
            lambda: self.unpacked(self.pick(f"range({self.inputs.small()})", "(-1, 0, 1)"), INT),
            self.elements,
        ]
        if self.is_about_text():
            writers += [
                lambda: self.unpacked(self.leaf(TEXT) + self.pick("", ".split()"), TEXT)
            ] * 4
        if self.scope.index:
            writers += [self.triangle] * 4
        return self.one_of(*writers)

    def source(self):
        """A loop at the top may go over what an earlier one built."""
        if self.scope.depth:
            return self.inner_source()
        built = [state.items for state in self.states if state.items]
        return (
            self.unpacked(*self.pick(*built)) if built and self.chance(0.7) else self.outer_source()
        )
