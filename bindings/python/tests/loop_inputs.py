"""Invents the arguments and globals of a random loop program, as the program asks for them.

The inputs of a call are Python text. So they are fresh at each run, can share memory, and can be
pasted into a test.
"""

import random
from dataclasses import dataclass

INT, FLOAT, BOOL, TEXT = "int", "float", "bool", "text"
LIST = "list"
# What holds each kind of element: a list, or an array of a dtype.
HOLDERS = {
    INT: [LIST] * 6 + ["int64"] * 4 + ["int32", "uint8"],
    FLOAT: [LIST] * 4 + ["float64"] * 5 + ["float32"],
    BOOL: [LIST, "bool"],
    TEXT: [LIST],
}
# The length of a table that is indexed by key.
BINS = 8
WORDS = ["a", "b", "ab", "the", "The", "cat", "tea", "a b", " x ", "a,b", "12", "7", "", "banana"]
WORDS += ["é", "naïve", "Straße", "日本", "a😀", "ÉA"]
LETTERS = "aaabbcetT  ,1\néß日😀"
SPECIAL_FLOATS = ["nan", "inf", "-inf", "-0.0", "-0.0", "0.0"]
HUGE_INTS = [2**62, -(2**62), 2**63 - 1, -(2**63), 2**61 + 1, 2**53 + 1, 2**32, 3037000500]


@dataclass(frozen=True)
class Draw:
    """The sizes of one call. Every sequence has `rows` elements, so one index suits them all."""

    random: random.Random
    rows: int
    columns: int
    # A narrow range of values makes ties, and a wide one makes keys that occur once.
    spread: int

    def length(self, size):
        return {"rows": self.rows, "bins": BINS, "cells": self.rows * self.columns}[size]


@dataclass(frozen=True)
class Sequence:
    name: str
    kind: str
    holder: str
    layout: str


def listed(items):
    return f"[{', '.join(items)}]"


class Inputs:
    def __init__(self, random, has_special_floats, has_huge_ints):
        self.random = random
        self.has_special_floats, self.has_huge_ints = has_special_floats, has_huge_ints
        # For each name, what writes its value from a `Draw`. Globals are in capitals.
        self.writers = {}
        self.sequences = []
        # For a view or an alias, the input that it is made from.
        self.bases = {}

    def add(self, stem, write, base=None):
        name = f"{stem}{len(self.writers)}"
        self.writers[name], self.bases[name] = write, base
        return name

    def element(self, draw, kind, holder=LIST):
        choose = draw.random
        if kind == TEXT:
            return repr(choose.choice(WORDS[: 3 * draw.spread]))
        if kind == BOOL:
            return repr(choose.random() < 0.5)
        if holder == "uint8":
            return repr(choose.choice([choose.randrange(draw.spread), choose.randrange(256)]))
        is_unusual = choose.random() < 0.12
        if kind == FLOAT and self.has_special_floats and is_unusual:
            return choose.choice(SPECIAL_FLOATS)
        if kind == INT and self.has_huge_ints and is_unusual and holder != "int32":
            return repr(choose.choice(HUGE_INTS))
        whole = choose.randint(-draw.spread, draw.spread + 2)
        # Sums of quarters are exact in any order.
        return repr(whole if kind == INT else whole / choose.choice([1, 2, 4]))

    def elements(self, draw, count, kind, holder=LIST):
        return listed(self.element(draw, kind, holder) for _ in range(count))

    def vector(self, stem, kind, holder, layout, size):
        def write(draw):
            count = draw.length(size)
            count = {"strided": 2 * count, "inner": count + 2}.get(layout, count)
            items = self.elements(draw, count, kind, holder)
            return items if holder == LIST else f"np.array({items}, {holder!r})"

        if layout == "whole":
            return self.add(stem, write)
        # The whole array has a name too, so that a write outside the view is seen.
        whole = self.add("_whole", write)
        view = {"strided": "::2", "reversed": "::-1", "inner": "1:-1"}[layout]
        return self.add(stem, lambda draw: f"{whole}[{view}]", whole)

    def layout(self, holder):
        views = ["strided", "reversed", "inner", "inner"]
        return "whole" if holder == LIST else self.random.choice(["whole"] * 7 + views)

    def sequence(self, kind):
        known = [each for each in self.sequences if each.kind == kind]
        if known and self.random.random() < 0.7:
            return self.random.choice(known).name
        holder = self.random.choice(HOLDERS[kind])
        return self.new_sequence(kind, holder, self.layout(holder))

    def new_sequence(self, kind, holder, layout):
        stem = {INT: "ks", FLOAT: "xs", BOOL: "mask", TEXT: "words"}[kind]
        name = self.vector(stem, kind, holder, layout, "rows")
        self.sequences.append(Sequence(name, kind, holder, layout))
        return name

    def buffer(self, kind, size):
        """An argument that only the statement which asks for it uses."""
        holder = self.random.choice(HOLDERS[kind])
        return self.vector("out", kind, holder, self.layout(holder), size)

    def overlapping(self, kind):
        """A sequence, and another argument that shares memory with it in most calls."""
        if self.random.random() < 0.6:
            name = self.sequence(kind)
        else:
            layout = self.random.choice(["inner", "inner", "strided"])
            name = self.new_sequence(kind, f"{kind}64", layout)
        sequence = next(each for each in self.sequences if each.name == name)
        views = [name, name, f"{name}.copy()"]
        if sequence.holder != LIST:
            views += [f"{name}[::-1]", f"{name}[:]"]
        if sequence.layout == "inner":
            views += [f"{name}.base[2:]", f"{name}.base[:-2]"] * 3
        if sequence.layout == "strided":
            views += [f"{name}.base[1::2]", f"{name}.base[: len({name})]"] * 2
        return name, self.add("alias", lambda draw: draw.random.choice(views), name)

    def list_of(self, stem, write):
        return self.add(stem, lambda draw: listed(write(draw) for _ in range(draw.rows)))

    def mixed(self, *kinds):
        """A list whose elements differ in type. `None` stands for itself."""

        def write(draw):
            kind = draw.random.choice(kinds)
            return self.element(draw, kind) if kind else "None"

        return self.list_of("mixed", write)

    def keys(self):
        """Indices into a table of `BINS`, from both its ends."""
        return self.list_of("keys", lambda draw: repr(draw.random.randrange(-BINS, BINS)))

    def records(self, kinds):
        return self.list_of(
            "records", lambda draw: f"({', '.join(self.element(draw, kind) for kind in kinds)})"
        )

    def ragged(self, kind):
        return self.list_of("lists", lambda d: self.elements(d, d.random.randrange(5), kind))

    def matrix(self, kind, shares_rows=False):
        """Its name, and whether it is an array."""
        holder = LIST if shares_rows else self.random.choice(HOLDERS[kind])
        order = self.random.choice("CCF")
        view = self.random.choice(["", "", "", "", "[::-1]", "[:, ::-1]"])

        def write(draw):
            count = 2 if shares_rows else draw.rows
            rows = listed(self.elements(draw, draw.columns, kind, holder) for _ in range(count))
            if shares_rows:
                return f"({rows} * {draw.rows})[:{draw.rows}]"
            if holder == LIST:
                return rows
            shaped = f"np.array({rows}, {holder!r}).reshape({draw.rows}, {draw.columns})"
            return f"{shaped}.copy({order!r}){view}"

        return self.add("grid", write), holder != LIST

    def mapping(self, key, value, wrapper="{}"):
        def write(draw):
            pairs = {self.element(draw, key): self.element(draw, value) for _ in range(draw.rows)}
            return wrapper.format("{" + ", ".join(map(": ".join, pairs.items())) + "}")

        return self.add("table", write)

    def members(self, kind):
        return self.add("known", lambda d: f"set({self.elements(d, min(d.rows, 6), kind)})")

    def short_list(self, kind):
        return self.add("out", lambda d: self.elements(d, d.random.randint(1, 3), kind))

    def text(self):
        return self.add(
            "text", lambda draw: repr("".join(draw.random.choices(LETTERS, k=draw.rows)))
        )

    def scalar(self, kind):
        """A global changes between calls, as an argument does."""
        return self.add(self.random.choice(["c", "LIMIT"]), lambda draw: self.element(draw, kind))

    def small(self):
        return self.add(self.random.choice(["k", "STEP"]), lambda d: repr(d.random.randint(1, 4)))

    def lookup(self, kind):
        """A global of four elements."""
        form = self.random.choice(["{}", "tuple({})", "{}" if kind == TEXT else "np.array({})"])
        return self.add("TABLE", lambda draw: form.format(self.elements(draw, 4, kind)))

    def rows(self):
        if self.sequences:
            return f"len({self.sequences[0].name})"
        self.writers["n"] = lambda draw: repr(draw.rows)
        return "n"

    def columns(self):
        self.writers["m"] = lambda draw: repr(draw.columns)
        return "m"

    def keep_only(self, names):
        kept = set(names)
        for name in reversed(self.writers):
            if name in kept:
                kept.add(self.bases.get(name))
        self.writers = {name: write for name, write in self.writers.items() if name in kept}

    def parameters(self):
        return [name for name in self.writers if name[0].islower()]

    def call(self, rows):
        choose = self.random
        draw = Draw(choose, rows, choose.randint(1, 4), choose.choice([2, 5, 9, 9, 20]))
        return "".join(f"{name} = {write(draw)}\n" for name, write in self.writers.items())
