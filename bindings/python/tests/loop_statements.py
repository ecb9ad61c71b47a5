"""Puts loops together from sources, updates and hazards."""

from contextlib import contextmanager

from loop_expressions import Value, indented
from loop_inputs import BOOL, FLOAT, INT, TEXT
from loop_sources import Source, Sources
from loop_updates import ZEROS, State

# Stands for the program's results, which are not all known when a `return` is written.
RESULTS = "<results>"


class Statements(Sources):
    def __init__(self, random, inputs):
        super().__init__(random, inputs)
        # What the last `return` gives in place of a hit, once a loop can return one.
        self.miss = None

    @contextmanager
    def own_states(self):
        outer, self.states = self.states, []
        yield self.states
        self.states = outer

    def declarations(self, states):
        return [f"{state.name} = {state.start}" for state in states if state.start]

    def guarded(self, write):
        if self.chance(0.75):
            return write()
        with self.inside(self.scope):
            lines = [f"if {self.condition()}:", *indented(write())]
        if self.chance(0.2):
            with self.inside(self.scope):
                lines += [self.pick("else:", f"elif {self.condition()}:"), *indented(self.update())]
        return lines

    def temporary(self):
        kind, name = self.any_kind(), self.fresh("t")
        lines = self.one_of(
            *[lambda: [f"{name} = {self.of(kind, 1)}"]] * 3,
            lambda: [
                f"{name} = {self.of(kind)}",
                f"if {self.condition()}: {name} = {self.of(kind)}",
            ],
            lambda: [
                f"{name}_of = lambda v: v + {self.leaf(kind)}",
                f"{name} = {name}_of({self.of(kind)})",
            ],
        )
        self.learn(Value(name, kind))
        return lines

    def private_while(self):
        rest, steps = self.fresh("rest"), self.fresh("steps")
        step = self.pick(f"{rest} //= 2", f"{rest} &= {rest} - 1", f"{rest} -= 3")
        lines = [f"{rest}, {steps} = abs({self.of(INT)}) % 50, 0", f"while {rest} > 0:"]
        self.learn(Value(steps, INT))
        return lines + indented([step, f"{steps} += {self.pick(1, f'{rest} % 3')}"])

    def private_state(self):
        """An inner loop whose state starts anew in each round, with something that uses it."""
        with self.own_states() as states:
            lines = self.one_of(
                self.comprehension,
                lambda: self.loop([self.fold]),
                lambda: self.loop([self.fold]),
                lambda: self.loop([self.pick(self.update, self.search, self.near_miss)]),
            )
        lines = self.declarations(states) + lines
        readings = [state.reading for state in states if state.reading]
        if readings and self.chance(0.7):
            self.learn(*readings)
            return lines + self.update()
        kept = ", ".join(state.name for state in states)
        return [*lines, f"{self.new_list()}.append(({kept}))"] if kept else lines

    def fold(self):
        return self.one_of(self.total, self.total, self.extreme, self.best_with_place, self.append)

    def pairs(self):
        """A reduction for each earlier or later row."""
        other, column, total = self.fresh("j"), self.fresh("k"), self.fresh("t")
        index, rows, values = self.scope.index, self.inputs.rows(), self.inputs.sequence(INT)
        bounds = self.pick(index, f"{index} + 1", f"{index}, {rows}", f"{index} + 1, {rows}")
        term = f"{values}[{index}] % 7 * {column} {self.pick('-', '//')} ({other} - {index})"
        with self.inside(self.scope):
            self.learn(Value(total, INT), Value(other, INT))
            inner = [f"{total} = 0", f"for {column} in range(3): {total} += {term}", *self.fold()]
        return [f"for {other} in range({bounds}):", *indented(inner)]

    def nest(self):
        if self.scope.index and self.scope.depth == 1 and self.chance(0.1):
            return self.pairs()
        if self.chance(0.45):
            return self.private_state()
        return self.loop([self.update] * self.pick(1, 1, 2))

    def search(self):
        hit = self.scope.index if self.scope.index and self.chance(0.6) else self.of(INT)
        if self.chance(0.2):
            return [f"if {self.seldom()}: break"]
        if self.chance(0.2):
            return [f"if {self.seldom()}: {self.variable('found', 'False', BOOL)} = True; break"]
        name = self.variable("found", *self.pick(("-1", INT), ("None",)))
        return [f"if {self.seldom()}: {name} = {hit}; break"]

    def search_by_return(self):
        self.miss = self.pick("-1", "None")
        hit = self.pick(self.scope.index or "1", self.of(INT))
        return [f"if {self.seldom()}: return {hit}, {RESULTS}"]

    def body(self, source, writers):
        with self.inside(source.scope):
            lines = [f"if not ({source.guard}): continue"] if source.guard else []
            if self.chance(0.15):
                lines += self.one_of(*[self.temporary] * 4, self.private_while)
            for write in writers:
                if self.chance(0.05):
                    lines.append(f"if {self.seldom()}: continue")
                lines += self.guarded(write) if write == self.update else write()
        return lines or ["pass"]

    def loop(self, writers, source=None):
        source = source or self.source()
        body = self.body(source, writers)
        lines = [f"{source.clause}:", *indented(body)]
        if any(line.endswith("break") and line.startswith("if") for line in body) and self.chance(
            0.4
        ):
            lines.append(f"else: {self.variable('ended', '0', INT)} = 1")
        if source.target == source.scope.index and not self.scope.depth and self.chance(0.1):
            # The loop's variable outlives it.
            self.states.append(State(source.target, "-1"))
        return lines

    def comprehension(self):
        source = self.source()
        clauses = f"{source.clause} if {source.guard}" if source.guard else source.clause
        with self.inside(source.scope):
            if self.scope.depth == 1 and self.chance(0.15):
                inner = self.inner_source()
                clauses, self.scope = f"{clauses} {inner.clause}", inner.scope
            if self.chance(0.35):
                clauses += f" if {self.condition()}"
            name, text = self.comprehended(clauses)
        # The line is its own declaration.
        return [f"{name} = {text}"]

    def comprehended(self, clauses):
        kind, key, number = self.any_kind(), self.key_kind(), self.numeric_kind()

        def scalar(text, kind):
            return self.variable("value", None, kind), text

        def container(text, *items):
            return self.container(self.fresh("built"), None, *items), text

        default = self.pick("", f", default={ZEROS[kind]}")
        return self.one_of(
            *[lambda: container(f"[{self.of(kind)} {clauses}]", "{}", kind)] * 4,
            *[lambda: scalar(f"sum({self.of(number)} {clauses})", number)] * 3,
            lambda: scalar(f"any({self.seldom()} {clauses})", BOOL),
            lambda: scalar(f"all(not {self.seldom()} {clauses})", BOOL),
            lambda: scalar(
                f"{self.pick('min', 'max')}(({self.of(kind)} {clauses}){default})", kind
            ),
            lambda: container(f"{{{self.key(key)} {clauses}}}", "sorted({})", key),
            lambda: container(
                f"{{{self.key(key)}: {self.of(kind)} {clauses}}}", "{}.items()", key, kind
            ),
            lambda: self.one_of(
                lambda: container(f"Counter({self.key(key)} {clauses})", "{}.items()", key, INT),
                lambda: container(f"sorted({self.of(key)} {clauses})", "{}", key),
                lambda: scalar(f"','.join({self.of(TEXT)} {clauses})", TEXT),
                lambda: container(f"[[{self.of(kind)} for _ in range(2)] {clauses}]"),
            ),
        )

    def while_loop(self, writers):
        source = self.indexed(f"range({self.inputs.rows()})")
        index, length = source.target, self.inputs.rows()
        step = self.pick("1", "1", "2", f"1 + {index} % 2")
        body = self.body(source, writers)
        if not any(line.endswith("continue") for line in body):
            self.states.append(State(index, "0"))
            return [f"while {index} < {length}:", *indented([*body, f"{index} += {step}"])]
        # The step comes first, so that `continue` cannot skip it.
        following = self.variable("ahead", "0")
        head = [f"if {following} >= {length}: break", f"{index} = {following}"]
        return ["while True:", *indented([*head, f"{following} += {step}", *body])]

    def growing_loop(self, writers):
        name = self.container(self.fresh("queue"), f"[int(v) for v in {self.inputs.sequence(INT)}]")
        source = self.unpacked(name, INT)
        item = source.target
        change = self.pick(
            f"if {item} > 1: {name}.append({item} // 2)",
            f"if len({name}) < 20: {name}.append({item} + 1)",
            f"if {item} % 3 == 0: {name}.pop()",
            f"{name}[-1] = {item} + 1",
        )
        return self.loop([lambda: [change], *writers], source)

    def swapped_buffers(self, writers):
        """Each sweep is parallel, unless the buffers have become one."""
        kind, index = self.pick(INT, FLOAT), self.fresh("i")
        old = self.variable("old", self.inputs.sequence(kind) + self.pick("", ".copy()"))
        new = self.variable("new", self.pick(f"{old}.copy()", f"{old}.copy()", old))
        values = [Value(f"{old}[{index}{shift}]", kind) for shift in ("", " - 1")]
        scope = self.entered(*values, index=index)
        source = Source(index, self.indices(f"len({old})"), scope)
        store = f"{new}[{index}] = {values[0].text} {self.pick(*'+-')} {values[1].text}"
        sweep = self.loop([lambda: [store], *writers[1:]], source)
        swap = self.pick(
            *[f"{old}, {new} = {new}, {old}"] * 3, f"{old} = {new}", f"{old} = {new}.copy()"
        )
        return [f"for _ in range({self.inputs.small()}):", *indented([*sweep, swap])]

    def nested_loop(self, writers):
        source = self.rows() if self.chance(0.55) else self.outer_source()
        if self.chance(0.5):
            return self.loop([lambda: self.loop(writers)], source)
        return self.loop([self.private_state, *writers[1:]], source)

    def repeated_loop(self, writers):
        return [f"for _ in range({self.inputs.small()}):", *indented(self.loop(writers))]

    def plan(self, may_raise, is_last):
        """What a loop's body does, in order."""
        writers = [self.update] * self.pick(1, 1, 1, 1, 2, 2, 3)
        if self.chance(0.24):
            writers[0] = self.near_miss
        elif self.chance(0.14):
            writers[0] = self.search_by_return if is_last and self.chance(0.35) else self.search
        elif self.chance(0.04):
            writers[0] = self.nest
        if may_raise:
            writers[-1:] = [self.write_to_argument, self.mistake]
        self.random.shuffle(writers)
        return writers

    def stage(self, may_raise, is_last):
        """A loop at the top of the function, after the declarations of its state."""
        known = len(self.states)
        if not may_raise and self.chance(0.12):
            lines = self.comprehension()
        else:
            write = self.pick(
                *[self.loop] * 28,
                *[self.nested_loop] * 10,
                *[self.while_loop, self.growing_loop, self.swapped_buffers, self.repeated_loop],
            )
            lines = write(self.plan(may_raise, is_last))
        states = self.states[known:]
        self.learn(*(state.reading for state in states if state.reading))
        return self.declarations(states) + lines
