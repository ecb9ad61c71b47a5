"""Writes what looks like a parallel update but is not one, and what raises in mid-loop."""

from loop_expressions import Value, indented
from loop_inputs import BINS, BOOL, FLOAT, INT, TEXT
from loop_updates import ZEROS, Updates


class Hazards(Updates):
    def near_miss(self):
        writers = [
            *[self.observed] * 8,
            *[self.two_operators, self.recurrence, self.uneven_dict, self.heap] * 2,
            *[self.previous, self.other_bin, self.first_seen, self.cursor, self.stack],
            *[self.coupled, self.stray_best, self.truncating, self.shared_buckets],
        ]
        if self.scope.index:
            writers += [self.neighbour, self.colliding, self.overlapping] * 8
            writers += [self.swap, self.shared_rows] * 3
        if self.scope.cell:
            writers += [self.stencil] * 15
        return self.one_of(*writers)

    def observed(self):
        """Any update, with something else in the loop that reads its state."""
        known = len(self.states)
        lines = self.update()
        readings = [state.reading for state in self.states[known:] if state.reading]
        if not readings:
            return lines
        reading = self.pick(*readings)
        # The whole value would feed its own growth.
        glimpse = Value(self.converted(reading, BOOL), BOOL)
        if reading.kind == INT and self.chance(0.6):
            glimpse = Value(f"({reading.text} % 5)", INT)
        if self.chance(0.3):
            test = f"{self.converted(glimpse, BOOL)} or {self.condition(0)}"
            return [f"if {test}:", *indented(lines)]
        if self.chance(0.5):
            reader = [f"{self.new_list(reading.kind)}.append({reading.text})"]
        else:
            self.learn(glimpse)
            reader = self.one_of(self.total, self.scatter, self.last, self.count_by_key)
        return self.pick(lines + reader, reader + lines)

    def two_operators(self):
        kind = self.numeric_kind()
        place = self.variable("s", "0", kind) if self.chance(0.6) else self.shared_place(kind)
        first, second = self.random.sample(
            [
                f"{place} += {self.of(kind)}",
                f"{place} = max({place}, {self.leaf(kind)})",
                f"{place} = min({place}, {self.leaf(kind)})",
                f"{place} *= -1",
                f"{place} = {self.literal(kind)}",
                f"{place} ^= {self.leaf(INT)}" if kind == INT else f"{place} //= 2",
            ],
            2,
        )
        return [f"if {self.condition()}: {first}", self.pick("", "else: ") + second]

    def recurrence(self):
        if self.chance(0.2):
            self.is_dyadic = False
            name = self.variable("smooth", "0.0")
            return [f"{name} = {name} * 0.9 + {self.leaf(FLOAT)}"]
        kind = self.any_kind()
        name = self.variable("s", ZEROS[kind], kind)
        return [f"{name} = {self.ordered_step(name, kind)}"]

    def coupled(self):
        first, second = self.variable("p", "0", INT), self.variable("q", "1", INT)
        value = self.leaf(INT)
        return self.pick(
            [f"{first}, {second} = {second}, ({first} + {second} + {value}) % 97"],
            [f"{first}, {second} = {second} + {value}, {first}"],
            [
                f"{first} = {first} + 1 if {self.condition()} else 0",
                f"{second} = max({second}, {first})",
            ],
            [f"if {value} > {first}: {first}, {second} = {value}, {first}"],
        )

    def stray_best(self):
        """Like a best value with its place, but for one detail."""
        kind = self.numeric_kind()
        lines, value = self.named(self.of(kind))
        best, other = self.variable("best", "0", kind), self.variable("other", "0", INT)
        return lines + self.pick(
            [f"if {value} > {best}: {best} = {value}; {other} += 1"],
            [f"if {value} > {best}: {best} = {value} - 2; {other} = {self.leaf(INT)}"],
            [f"if {value} > {best} + 1: {best} = {value}; {other} = {self.leaf(INT)}"],
            [f"if abs({value}) > {best}: {best} = {value}"],
            [f"if {value} != {best}: {best} = {value}; {other} += 1"],
            [f"if {value} > {best}: {best} = {value}", f"else: {other} = {self.leaf(INT)}"],
            [
                f"if {value} > {best}: {best}, {other} = {value}, 1",
                f"elif {value} == {best}: {other} += 1",
            ],
        )

    def previous(self):
        kind = self.any_kind()
        value, name = self.leaf(kind), self.variable("previous", ZEROS[kind], kind)
        self.learn(Value(name, kind))
        return [*self.one_of(self.total, self.append, self.extreme), f"{name} = {value}"]

    def other_bin(self):
        name = self.table(INT, "bins")
        return [f"{name}[{self.bin()}] {self.pick('=', '+=')} {name}[{self.bin()}] % 7 + 1"]

    def truncating(self):
        """Each store drops the fraction, so the terms cannot be added first."""
        name = self.variable("a", f"np.zeros({BINS}, dtype=np.int64)")
        return [f"{name}[{self.bin()}] += {self.of(FLOAT)}"]

    def shared_buckets(self):
        if self.chance(0.5):
            name = self.variable("buckets", f"[[]] * {BINS}")
            return [f"{name}[{self.bin()}].append({self.of(INT)})"]
        first = self.variable("items", "[]")
        second = self.variable("same", first)
        return [f"{first}.append({self.of(INT)})", f"{second}.append({self.leaf(INT)})"]

    def uneven_dict(self):
        (lines, key, key_kind), value = self.keyed(), self.of(INT)
        name = self.dict_of(key_kind, INT)
        place, other = f"{name}[{key}]", self.key(key_kind) if key_kind else key
        count = f"{place} = {name}.get({key}, 0) + 1"
        return lines + self.pick(
            [f"if {key} not in {name}: {place} = len({name})"],
            [f"{place} = {name}.get({key}, 0) + len({name})"],
            [f"if len({name}) < 3: {count}"],
            [f"{place} = {name}.get({other}, 0) + 1"],
            [f"if {key} in {name}: {place} += {value}", f"else: {place} = {self.of(INT)}"],
            [f"if {key} in {name}: del {place}", f"else: {place} = {value}"],
            [count, f"if {self.seldom()}: {name}.pop({other}, 0)"],
            [count, f"if {place} == 3: {name}.clear()"],
        )

    def first_seen(self):
        kind = self.key_kind()
        (lines, key), items = self.named(self.key(kind), "key"), self.new_list(kind)
        if self.chance(0.3):
            test = self.pick(f"{key} not in {items}", f"not {items} or {items}[-1] != {key}")
            return [*lines, f"if {test}: {items}.append({key})"]
        seen = self.container(self.fresh("seen"), "set()", "sorted({})", kind)
        otherwise = [f"else: {seen}.{self.pick('discard', 'remove')}({key})"] * self.chance(0.3)
        return [
            *lines,
            f"if {key} not in {seen}: {seen}.add({key}); {items}.append({key})",
            *otherwise,
        ]

    def cursor(self):
        kind = self.numeric_kind()
        name, at = self.table(kind, "bins"), self.variable("at", "0", INT)
        return [f"if {self.condition()}: {name}[{at} % {BINS}] = {self.of(kind)}; {at} += 1"]

    def stack(self):
        kind = self.numeric_kind()
        (lines, value), name = self.named(self.of(kind)), self.new_list(kind)
        return lines + self.pick(
            [f"while {name} and {name}[-1] < {value}: {name}.pop()", f"{name}.append({value})"],
            [f"if {name} and {self.condition()}: {name}.pop()", f"else: {name}.append({value})"],
            [f"{name}.append({value} + ({name}[-1] if {name} else 0))"],
            [f"{name}.append({value})", f"if len({name}) > 3: {name}.pop(0)"],
            [f"{name}.insert({self.pick(0, 1, -1)}, {value})"],
        )

    def heap(self):
        item = self.of(self.key_kind())
        item = self.pick(item, f"({item}, {self.leaf(INT)})")
        name = self.container(self.fresh("heap"), "[]")
        push, pop = f"heapq.heappush({name}, {item})", f"heapq.heappop({name})"
        return self.one_of(
            lambda: [push, f"if len({name}) > 3: {pop}"],
            lambda: [push, f"if {self.condition()}: {self.new_list()}.append({pop})"],
            lambda: [
                f"if len({name}) < 4: {push}",
                f"else: heapq.{self.pick('heappushpop', 'heapreplace')}({name}, {item})",
            ],
        )

    def neighbour(self):
        kind, index = self.numeric_kind(), self.scope.index
        name = self.table(kind, "rows") if self.chance(0.7) else self.inputs.sequence(kind)
        other = self.pick(
            *[f"{index} - 1"] * 3, f"({index} + 1) % len({name})", f"{index} // 2", "0", f"-{index}"
        )
        written, read = self.pick((index, other), (index, other), (other, index))
        step = self.pick(
            f"{name}[{read}] + {self.leaf(kind)}", self.ordered_step(f"{name}[{read}]", kind)
        )
        return [f"{name}[{written}] = {step}"]

    def colliding(self):
        kind, index = self.numeric_kind(), self.scope.index
        name = self.table(kind, "rows")
        other = self.pick(f"-{index}", f"{index} - 1", f"-1 - {index}", f"{index} // 2")
        alone = self.pick(
            f"2 * {index} - len({name})", f"{index} // 2", f"{index} * {index} % len({name})"
        )
        operator = self.pick("=", "=", "+=")
        return self.pick(
            [f"{name}[{index}] = {self.of(kind)}", f"{name}[{other}] {operator} {self.leaf(kind)}"],
            [f"{name}[{alone}] {operator} {self.of(kind)}"],
        )

    def overlapping(self):
        kind, index = self.numeric_kind(), self.scope.index
        source, target = self.inputs.overlapping(kind)
        read = self.pick(index, index, f"{index} - 1", f"-1 - {index}")
        value = f"{source}[{read}] + {self.operand(kind, 0)}"
        return [f"{target}[{index}] {self.pick('=', '=', '+=')} {value}"]

    def swap(self):
        name, index = self.inputs.sequence(self.any_kind()), self.scope.index
        here, there = f"{name}[{index}]", f"{name}[{self.pick(f'{index} - 1', f'-1 - {index}', 0)}]"
        return [self.pick("", f"if {here} < {there}: ") + f"{here}, {there} = {there}, {here}"]

    def shared_rows(self):
        kind = self.numeric_kind()
        if self.chance(0.5):
            name, _ = self.inputs.matrix(kind, shares_rows=True)
        else:
            name = self.variable("a", f"[[0] * {self.inputs.columns()}] * {self.inputs.rows()}")
        row, column = self.scope.cell or (self.scope.index, self.pick(0, -1))
        place = f"{name}[{row}][{column}]"
        return [f"{place} = {self.pick(self.of(kind), self.ordered_step(place, kind))}"]

    def stencil(self):
        kind, (row, column) = self.numeric_kind(), self.scope.cell
        if self.chance(0.25):
            # Rows are longer than the stride, so they overlap.
            return [f"{self.table(kind, 'cells')}[{row} + {column}] = {self.of(kind)}"]
        place = self.grid(kind).format
        above, left = place(f"({row} - 1)", column), place(row, f"({column} - 1)")
        read = self.pick(above, left, f"{self.pick('min', 'max')}({above}, {left})")
        return [f"{place(row, column)} = {read} + {self.leaf(kind)}"]

    def write_to_argument(self):
        kind = self.numeric_kind()
        writers = [
            lambda: f"{self.table(kind, 'bins', True)}[{self.bin()}] += {self.of(kind)}",
            lambda: f"{self.inputs.short_list(kind)}.append({self.of(kind)})",
            lambda: f"{self.inputs.mapping(INT, kind)}[{self.key(INT)}] = {self.of(kind)}",
        ]
        if index := self.scope.index:
            writers += [lambda: f"{self.table(kind, 'rows', True)}[{index}] = {self.of(kind)}"] * 3
        return [self.one_of(*writers)]

    def risky(self):
        """An integer that raises for some values."""
        whole = f"int({self.of(INT, self.pick(0, 1))})"
        return self.one_of(
            *[lambda: f"(12 {self.pick('//', '%')} ({whole} % 7 - 3))"] * 2,
            lambda: f"int(1.0 / ({whole} % 9 - 4))",
            lambda: f"{self.inputs.sequence(INT)}[{whole} * 3]",
            lambda: f"{self.inputs.lookup(INT)}[{whole} // 2]",
            lambda: f"{self.inputs.mapping(INT, INT)}[{whole}]",
            lambda: f"{self.inputs.mapping(TEXT, INT)}[{self.leaf(TEXT)}]",
            lambda: f"int(math.sqrt({whole} % 9 - 1) > 100)",
            lambda: f"int(math.log({whole} % 9) > 100)",
            lambda: f"(64 >> ({whole} % 9 - 1))",
            lambda: f"int({self.leaf(TEXT)} if {self.seldom()} else '5')",
            lambda: f"ord({self.leaf(TEXT)}[{self.pick(0, -1)}])",
        )

    def mistake(self):
        error = self.pick("ValueError('bad')", "KeyError(3)", "RuntimeError", "IndexError('far')")
        return self.one_of(
            *[self.use_of_risky] * 6,
            lambda: [f"if {self.seldom()}: raise {error}"],
            lambda: [f"if {self.seldom()}: raise {error}", f"assert not {self.seldom()}"],
            lambda: [f"assert not {self.seldom()}" + self.pick("", ", 'bad'")],
            lambda: [f"{self.table(INT, 'bins')}[{self.of(INT)}] += 1"],
            lambda: [f"{self.inputs.mapping(INT, INT)}[{self.leaf(INT)}] += 1"],
            lambda: [f"if {self.condition()}: {self.inputs.short_list(INT)}.pop()"],
            self.unbound,
        )

    def use_of_risky(self):
        """It raises even if nothing reads it."""
        lines, name = self.named(self.risky())
        self.learn(Value(name, INT))
        return lines + (self.update() if self.chance(0.7) else [])

    def unbound(self):
        name = self.variable("maybe", None)
        lines = [f"if {self.seldom()}: {name} = {self.of(INT)}"]
        if self.chance(0.6):
            lines.append(f"if {self.seldom()}: {self.new_list(INT)}.append({name})")
        return lines
