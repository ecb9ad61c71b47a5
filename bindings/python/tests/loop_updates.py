"""Writes the updates that leave a loop parallel: one method for each family, in many spellings.

Each returns lines of the loop's body, and declares the state that they need before the loop.
"""

from dataclasses import dataclass

from loop_expressions import Expressions, Value, indented
from loop_inputs import BINS, BOOL, FLOAT, INT, TEXT

ZEROS = {INT: "0", FLOAT: "0.0", BOOL: "False", TEXT: "''"}


@dataclass(frozen=True)
class State:
    name: str
    # The first value. An argument has none.
    start: str | None
    # How other statements can read something of it.
    reading: Value | None = None
    # How a later loop can go over it: the iterable, then the kinds in one item.
    items: tuple = ()


class Updates(Expressions):
    def __init__(self, random, inputs):
        super().__init__(random, inputs)
        # The state of the loop that is being written.
        self.states = []

    def variable(self, stem, start, kind=None):
        """Without a kind, it is only returned."""
        name = self.fresh(stem)
        self.states.append(State(name, start, kind and Value(name, kind)))
        return name

    def container(self, name, start, iterable="{}", *kinds):
        items = (iterable.format(name), *kinds) if kinds else ()
        self.states.append(State(name, start, Value(f"len({name})", INT), items))
        return name

    def new_list(self, *kinds):
        if len(kinds) == 1 and self.chance(0.2):
            return self.container(self.inputs.short_list(*kinds), None)
        return self.container(self.fresh("items"), "[]", "{}", *kinds)

    def new_dict(self, start, *kinds):
        return self.container(self.fresh("d"), start, "{}.items()", *kinds)

    def table(self, kind, size, is_argument=None):
        """A list or an array of `size`, which is "rows", "bins" or "cells"."""
        if kind != TEXT and (self.chance(0.45) if is_argument is None else is_argument):
            name, start = self.inputs.buffer(kind, size), None
        else:
            length = BINS if size == "bins" else self.inputs.rows()
            length = f"({length} * {self.inputs.columns()})" if size == "cells" else length
            name, start = self.fresh("a"), self.filled(kind, length)
        place = self.pick(0, 2, -1) if size == "bins" else self.pick(0, -1)
        self.states.append(State(name, start, Value(f"{name}[{place}]", kind), (name, kind)))
        return name

    def dtype(self, kind):
        return self.pick(
            *{
                INT: ["np.int64", "np.int64", "int", "np.int32"],
                FLOAT: ["np.float64", "np.float64", "float", "np.float32"],
                BOOL: ["bool", "np.bool_"],
            }[kind]
        )

    def filled(self, kind, length):
        lists = [f"[{ZEROS[kind]}] * {length}", f"[{self.literal(kind)} for _ in range({length})]"]
        if kind == TEXT:
            return self.pick(*lists)
        return self.pick(
            *lists,
            f"np.zeros({length})" if kind == FLOAT else lists[0],
            f"[0] * {length}" if kind == FLOAT else f"np.full({length}, {self.literal(kind)})",
            f"np.{self.pick('zeros', 'ones')}({length}, dtype={self.dtype(kind)})",
            f"np.arange({length})" if kind == INT else f"np.full({length}, {self.literal(kind)})",
        )

    def grid(self, kind):
        """How to write the element at a row and a column of a new matrix."""
        rows, columns = self.inputs.rows(), self.inputs.columns()
        form = self.pick("argument", "array", "transposed", "lists", "flat")
        if form == "flat":
            name = self.table(kind, "cells")
            return self.pick(f"{name}[{{}} * {columns} + {{}}]", f"{name}[{{}} + {rows} * {{}}]")
        if form == "argument":
            name, is_array = self.inputs.matrix(kind)
            self.states.append(State(name, None))
        elif is_array := form != "lists":
            shape = (rows, columns) if form == "array" else (columns, rows)
            name = self.variable("a", f"np.zeros(({', '.join(shape)}), {self.dtype(kind)})")
        else:
            name = self.variable("a", f"[[{ZEROS[kind]}] * {columns} for _ in range({rows})]")
        if form == "transposed":
            return name + "[{1}, {0}]"
        return name + ("[{}, {}]" if is_array and self.chance(0.8) else "[{}][{}]")

    def combined(self, place, operator, value):
        forms = [f"{place} {operator}= {value}"] * 3 + [f"{place} = {place} {operator} {value}"]
        return [self.pick(*forms, *[f"{place} = {value} {operator} {place}"] * (operator != "-"))]

    def named(self, text, stem="t"):
        """The lines that give a name to an expression, if it is not one, and the name."""
        if text.isidentifier():
            return [], text
        name = self.fresh(stem)
        return [f"{name} = {text}"], name

    def total(self):
        kind = self.numeric_kind()
        start = self.pick("0", "0", ZEROS[kind], self.constant(kind))
        name = self.variable("total", start, kind)
        return self.one_of(
            *[lambda: self.combined(name, self.pick(*"++++-"), self.of(kind))] * 5,
            lambda: self.combined(name, "+", self.pick("1", self.condition())),
            lambda: [f"{name} = {self.of(kind)} + {name} {self.pick(*'+-')} {self.leaf(kind)}"],
            lambda: [f"{name} = {name} + {self.of(kind)} if {self.condition()} else {name}"],
            lambda: [f"{name} += {self.of(kind)}", f"{name} {self.pick(*'+-')}= {self.leaf(INT)}"],
            lambda: [
                f"if {self.condition()}: {name} += {self.of(kind)}",
                f"else: {name} {self.pick(*'+-')}= {self.operand(kind, 0)}",
            ],
        )

    def product(self):
        if self.chance(0.4):
            large, small = self.pick(2.0, -2.0, -1), self.pick(0.5, 1.0)
            factor = f"({large} if {self.condition()} else {small})"
        else:
            whole = self.of(INT)
            factor = self.pick(
                f"({whole} % 3 or -1)", f"({whole} % 2 + 1)", f"({whole} | 1)", whole
            )
        return self.combined(self.variable("product", self.pick("1", "1", "-1")), "*", factor)

    def bits(self):
        operator = self.pick(*"^|&")
        name = self.variable("bits", self.pick("-1", "255") if operator == "&" else "0", INT)
        value = self.pick(self.of(INT), f"(1 << int({self.leaf(INT)}) % 40)")
        return self.combined(name, operator, f"(~{value})" if operator == "&" else value)

    def improved(self, place, value, is_least):
        """The spellings differ on ties and on NaN."""
        if self.chance(0.5):
            operands = self.pick(f"{place}, {value}", f"{value}, {place}")
            return [f"{place} = {'min' if is_least else 'max'}({operands})"]
        lines, value = self.named(value)
        test = self.beats(value, place, is_least)
        return lines + self.pick(
            [f"if {test}: {place} = {value}"],
            [f"if {test}: {place} = {value}"],
            [f"{place} = {value} if {test} else {place}"],
            [f"{place} = {place} if {self.beats(place, value, is_least)} else {value}"],
        )

    def beats(self, value, best, is_least):
        sign, mirrored = "<>" if is_least else "><"
        tie = self.pick("", "", "=")
        return self.pick(f"{value} {sign}{tie} {best}", f"{best} {mirrored}{tie} {value}")

    def worst(self, kind, is_least):
        """A start for a best value, and the kind that the variable then has."""
        sign = "" if is_least else "-"
        if kind == TEXT:
            return "'zz'" if is_least else "''", TEXT
        return self.one_of(
            lambda: (self.pick(f"{sign}math.inf", f"float('{sign}inf')", f"{sign}np.inf"), None),
            lambda: (f"{sign}1000", kind),
            lambda: (self.pick("0", self.constant(kind)), kind),
            lambda: (f"{self.inputs.sequence(kind)}[0]", kind),
        )

    def extreme(self):
        kind, is_least = self.any_kind(), self.chance(0.5)
        name = self.variable("best", *self.worst(kind, is_least))
        return self.improved(name, self.of(kind), is_least)

    def best_with_place(self):
        kind, is_least = self.any_kind(), self.chance(0.5)
        lines, value = self.named(self.of(kind))
        place = self.scope.index or self.leaf(INT)
        # A tuple compares NaN by identity.
        if kind != TEXT and not self.inputs.has_special_floats and self.chance(0.15):
            best = self.variable("best", f"({'' if is_least else '-'}1000, -1)")
            return lines + self.improved(best, f"({value}, {place})", is_least)
        starts_empty = self.chance(0.3)
        best = self.variable("best", *(["None"] if starts_empty else self.worst(kind, is_least)))
        test = f"{best} is None or " * starts_empty + self.beats(value, best, is_least)
        if starts_empty and self.chance(0.4):
            return [*lines, f"if {test}: {best} = {value}"]
        where = self.variable("where", *self.pick(("-1", INT), ("0", INT), ("None",)))
        body = self.pick(
            [f"{best}, {where} = {value}, {place}"],
            [f"{best} = {value}", f"{where} = {place}"],
            [f"{where} = {place}", f"{best} = {value}"],
        )
        return [*lines, f"if {test}:", *indented(body)]

    def best_by_score(self):
        """The variable is compared by a function of it."""
        kind, is_least = self.any_kind(), self.chance(0.5)
        if self.scope.index and self.chance(0.5):
            lines, value, score = [], self.scope.index, f"{self.inputs.sequence(kind)}[{{}}]"
            start = self.pick("0", "0", "-1")
        else:
            (lines, value), start = self.named(self.of(kind)), self.literal(kind)
            score = "len({})" if kind == TEXT else self.pick("abs({} - 2)", "(-{})", "({} % 5)")
        best = self.variable("best", start)
        test = self.beats(score.format(value), score.format(best), is_least)
        return [*lines, f"if {test}: {best} = {value}"]

    def flag(self):
        is_all = self.chance(0.5)
        name = self.variable("flag", str(is_all), BOOL)
        test = f"(not {self.seldom()})" if is_all else self.seldom()
        word, sign = ("and", "&") if is_all else ("or", "|")
        return self.pick(
            *[[f"if {self.seldom()}: {name} = {not is_all}"]] * 2,
            [f"{name} = {name} {word} {test}"],
            [f"{name} = {test} {word} {name}"],
            [f"{name} {self.pick(sign, sign, '^')}= {test}"],
        )

    def last(self):
        kind = self.any_kind()
        name = self.variable("last", *self.pick(("None",), (self.literal(kind), kind)))
        line = f"{name} = {self.of(kind)}"
        return [f"if {self.condition()}: {line}" if self.chance(0.7) else line]

    def append(self):
        kind = self.any_kind() if self.chance(0.9) else BOOL
        value = self.of(kind)
        if self.chance(0.2):
            return [f"{self.new_list(INT, kind)}.append(({self.leaf(INT)}, {value}))"]
        if self.chance(0.1):
            item = self.pick(f"[{value}] * 2", f"{value} if {self.condition()} else None")
            return [f"{self.new_list()}.append({item})"]
        name = self.new_list(kind)
        return self.one_of(
            *[lambda: [f"{name}.append({value})"]] * 5,
            lambda: [
                f"{name}.append({value})",
                f"if {self.condition()}: {name}.append({self.of(kind)})",
            ],
            lambda: [f"{name}.extend([{value}, {self.operand(kind, 0)}])"],
            lambda: [f"{name} += [{value}]"],
        )

    def add_to_set(self):
        kind = self.key_kind()
        if kind != FLOAT and self.chance(0.2):
            name = self.container(self.inputs.members(kind), None)
        else:
            name = self.container(self.fresh("seen"), "set()", "sorted({})", kind)
        return [f"{name}.add({self.key(kind)})"]

    def own_place(self, kind):
        """A place that no other round of the loop writes, though an alias may read it."""
        if self.scope.cell and self.chance(0.85):
            return self.grid(kind).format(*self.scope.cell)
        index = self.scope.index
        index = self.pick(*[index] * 6, f"-1 - {index}", f"{self.inputs.rows()} - 1 - {index}")
        if kind != BOOL and self.chance(0.12):
            source, alias = self.inputs.overlapping(kind)
            self.learn(Value(f"{source}[{self.scope.index}]", kind))
            return f"{alias}[{index}]"
        return f"{self.table(kind, 'rows')}[{index}]"

    def store(self):
        kind = self.numeric_kind() if self.chance(0.9) else BOOL
        place = self.own_place(kind)
        value = self.of(INT if kind == FLOAT and self.chance(0.1) else kind)
        return self.one_of(
            *[lambda: [f"{place} = {value}"]] * 3,
            lambda: self.combined(place, "|" if kind == BOOL else self.pick(*"+-*"), value),
            lambda: [
                f"if {self.condition()}: {place} = {value}",
                f"else: {place} = {self.of(kind)}",
            ],
            lambda: [f"if {self.condition()}: {place} = {value}"],
        )

    def store_in_place(self):
        kind = self.numeric_kind()
        place = f"{self.inputs.sequence(kind)}[{self.scope.index}]"
        self.learn(Value(place, kind))
        return [f"{place} {self.pick('=', '=', '+=')} {self.of(kind, 1)}"]

    def shared_place(self, kind):
        if self.scope.cell and self.chance(0.5):
            return f"{self.table(kind, 'bins')}[{self.scope.cell[1]}]"
        if self.chance(0.12):
            name = self.variable("a", f"np.zeros(({BINS}, 2), {self.dtype(kind)})")
            return f"{name}[{self.bin()}, {self.leaf(INT)} % 2]"
        return f"{self.table(kind, 'bins')}[{self.bin()}]"

    def scatter(self):
        kind = self.numeric_kind()
        place = self.shared_place(kind)
        return self.one_of(
            *[lambda: self.combined(place, self.pick(*"+++-"), self.of(kind))] * 3,
            lambda: self.combined(place, "+", "1"),
            lambda: self.combined(place, self.pick(*"|^&") if kind == INT else "+", self.of(kind)),
            *[lambda: self.improved(place, self.of(kind), self.chance(0.5))] * 2,
            lambda: [f"{place} = {self.of(kind)}"],
        )

    def update_row(self):
        kind = self.numeric_kind()
        rows, place = self.pick((BINS, self.bin()), (self.inputs.rows(), self.scope.index or 0))
        name = self.variable("a", f"np.zeros(({rows}, 2), {self.dtype(kind)})")
        value = self.pick(self.of(kind), self.leaf(kind), f"{name}[0]")
        return [f"{name}[{place}] {self.pick('=', '+=', '-=')} {value}"]

    def scatter_in_helper(self):
        kind, name = self.numeric_kind(), self.fresh("add")
        body = self.pick(self.combined("a[k]", "+", "v"), self.improved("a[k]", "v", False))
        self.helpers[name] = [f"def {name}(a, k, v):", *indented(body)]
        return [f"{name}({self.table(kind, 'bins')}, {self.bin()}, {self.of(kind)})"]

    def keyed(self):
        """The lines that compute a key, the key, and its kind unless it is a tuple."""
        kind = self.key_kind()
        key = self.key(kind)
        if self.chance(0.12):
            key, kind = f"({key}, {self.pick(self.condition(0), self.key(INT))})", None
        return *(self.named(key, "key") if self.chance(0.6) else ([], key)), kind

    def dict_of(self, key, value, wrapper="{}"):
        """An empty dict, or an argument that has entries already."""
        if key in (INT, TEXT) and self.chance(0.25):
            name = self.inputs.mapping(key, value, wrapper)
            return self.container(name, None, "{}.items()", key, value)
        start = wrapper.replace(", {}", "").replace("({})", "()")
        return self.new_dict(start, *([key, value] if key else []))

    def count_by_key(self):
        lines, key, key_kind = self.keyed()
        kind = self.numeric_kind() if self.chance(0.5) else None
        value, kind = (self.of(kind), kind) if kind else ("1", INT)
        zero = self.pick("0", "0", ZEROS[kind], "1")
        if self.chance(0.3):
            wrapper = self.pick("Counter({})", "defaultdict(int, {})", f"defaultdict({kind}, {{}})")
            name = self.dict_of(key_kind, kind, wrapper)
            return lines + self.combined(f"{name}[{key}]", self.pick(*"+++-"), value)
        name, was = self.dict_of(key_kind, kind), self.fresh("was")
        place = f"{name}[{key}]"
        return lines + self.pick(
            *[[f"{place} = {name}.get({key}, {zero}) + {value}"]] * 2,
            [f"{place} = {value} + {name}.get({key}, {zero})"],
            [f"if {key} in {name}: {place} += {value}", f"else: {place} = {value}"],
            [f"if {key} not in {name}: {place} = {value}", f"else: {place} = {place} + {value}"],
            [f"if {key} not in {name}: {place} = {zero}", f"{place} += {value}"],
            [f"{name}.setdefault({key}, {zero})", f"{place} += {value}"],
            [f"{place} = {place} + {value} if {key} in {name} else {value}"],
            [f"old = {name}.get({key}, {zero})", f"{place} = old + {value}"],
            [f"{was} = {name}.get({key})", f"{place} = {zero} if {was} is None else {was} + 1"],
        )

    def choose_by_key(self):
        """The first, the last or the best value of each key."""
        lines, key, key_kind = self.keyed()
        kind = self.any_kind()
        more, value = self.named(self.of(kind))
        name = self.dict_of(key_kind, kind)
        place, best = f"{name}[{key}]", self.pick("min", "max")
        test = self.beats(value, place, self.chance(0.5))
        line = self.pick(
            f"{place} = {value}",
            f"if {key} not in {name}: {place} = {value}",
            f"{name}.setdefault({key}, {value})",
            f"{place} = {best}({name}.get({key}, {self.pick(value, ZEROS[kind])}), {value})",
            f"if {key} not in {name} or {test}: {place} = {value}",
        )
        return [*lines, *more, line]

    def group(self):
        value = self.of(self.any_kind())
        if self.chance(0.2):
            name = self.variable("buckets", f"[[] for _ in range({BINS})]")
            return [f"{name}[{self.bin()}].append({value})"]
        lines, key, _ = self.keyed()
        if self.chance(0.3):
            is_set = self.chance(0.3)
            name = self.new_dict("defaultdict(set)" if is_set else "defaultdict(list)")
            call = f"add({self.key(INT)})" if is_set else f"append({value})"
            return [*lines, f"{name}[{key}].{call}"]
        name = self.new_dict(self.pick("{}", "dict()"))
        place = f"{name}[{key}]"
        return lines + self.pick(
            *[[f"{name}.setdefault({key}, []).append({value})"]] * 2,
            [f"if {key} not in {name}: {place} = []", f"{place}.append({value})"],
            [f"if {key} in {name}: {place}.append({value})", f"else: {place} = [{value}]"],
            [f"{place} = {name}.get({key}, []) + [{value}]"],
        )

    def ordered_step(self, old, kind):
        """A next value for which the order of the rounds matters."""
        value = self.of(kind, self.pick(0, 1))
        if kind == TEXT:
            return self.pick(f"{old} + {value}", f"({value} + {old})[:5]")
        return self.pick(
            f"({old} * 3 + {value}) % 101",
            f"{value} - {old}",
            f"{old} // 2 + {value}",
            f"max({old} + {value}, 0)",
            f"abs({old} - {value})",
            f"({old} + {value} if {old} < 5 else {value})",
        )

    def fold_by_key(self):
        if self.chance(0.5):
            kind = self.numeric_kind()
            place = self.shared_place(kind)
            return [f"{place} = {self.ordered_step(place, kind)}"]
        (lines, key, key_kind), kind = self.keyed(), self.any_kind()
        if kind != TEXT and self.chance(0.25):
            name = self.new_dict("{}")
            lines.append(f"count, amount = {name}.get({key}, (0, {ZEROS[kind]}))")
            return [*lines, f"{name}[{key}] = (count + 1, amount + {self.of(kind)})"]
        name = self.dict_of(key_kind, kind)
        step = self.ordered_step(f"{name}.get({key}, {ZEROS[kind]})", kind)
        return [*lines, f"{name}[{key}] = {step}"]

    def rounded(self):
        """Inexact floats go only to new state that nothing reads."""
        value = self.inexact()
        if self.chance(0.4):
            if not self.scope.index or self.chance(0.5):
                return [f"{self.variable('rounded', '[]')}.append({value})"]
            name = self.variable("rounded", f"np.zeros({self.inputs.rows()})")
            return [f"{name}[{self.scope.index}] = {value}"]
        self.may_round = True
        start, place = self.pick(
            *[("0", ""), ("0.0", ""), ("0.0", "")],
            (f"np.zeros({BINS})", f"[{self.bin()}]"),
            ("defaultdict(float)", f"[{self.key(INT)}]"),
        )
        return [f"{self.variable('rounded', start)}{place} += {value}"]

    def update(self):
        writers = [
            *[self.total] * 6,
            *[self.append, self.scatter, self.count_by_key] * 4,
            *[self.extreme, self.best_with_place] * 3,
            *[self.flag, self.group, self.fold_by_key, self.choose_by_key, self.rounded] * 2,
            *[self.product, self.bits, self.last, self.add_to_set, self.scatter_in_helper],
            *[self.best_by_score, self.update_row],
        ]
        if self.scope.index:
            writers += [self.store] * (40 if self.scope.cell else 12) + [self.store_in_place] * 2
        return self.one_of(*writers)
