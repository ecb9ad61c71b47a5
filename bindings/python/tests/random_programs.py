"""Writes seeded random NumPy programs, by running each candidate statement as it goes.

Results that may round differently in compiled code are returned but never used again, so all others
must be equal to the bit.
"""

import random
import warnings
from dataclasses import dataclass

import numpy as np

INTEGERS = ["i1", "i2", "i4", "i8", "u1", "u2", "u4", "u8"]
DTYPES = ["?", *INTEGERS, "i8", "i4", *["f4"] * 3, *["f8"] * 6]
# Long enough for several threads and many segments, and short ones for every edge.
SHAPES = [(70_001,), (300_007,), (301, 257), (20_011, 3), (5, 9_001), (41, 37, 29), (9, 4), (33,)]
MOST_ELEMENTS = 1_000_000

OPERATORS = "+ - * + - * / // % & | ^ << >> == != < <= > >=".split()
EXACT_UNARY = """negative positive absolute sign square floor ceil trunc isnan isinf isfinite
    logical_not invert conjugate reciprocal""".split()
EXACT_FLOAT_UNARY = "sqrt rint fabs spacing".split()
EXACT_BINARY = "fmod logical_and logical_or logical_xor heaviside nextafter".split()
EXTREMES = "maximum minimum fmax fmin".split()
ROUNDED_UNARY = """cbrt exp exp2 expm1 log log2 log10 log1p sin cos tan arcsin arccos arctan sinh
    cosh tanh arcsinh arccosh arctanh radians degrees""".split()
ROUNDED_BINARY = "hypot arctan2 power logaddexp logaddexp2".split()


@dataclass
class Program:
    source: str
    # For each result, the size of its operands if it is rounded, and else None.
    scales: list
    raises: bool


def arguments(seed):
    """New arrays each time, of which some are views of others."""
    rng, choose = np.random.default_rng(seed), random.Random(seed)
    shape, arrays = choose.choice(SHAPES), []
    for _ in range(4):
        own = tuple(1 if choose.random() < 0.1 else n for n in shape[choose.random() < 0.15 :])
        own, dtype = own or shape, np.dtype(choose.choice(DTYPES))
        steps = [choose.choice([1, 1, 1, 1, 2, -1]) for _ in own]
        values = rng.integers(-40, 40, [n * abs(step) for n, step in zip(own, steps, strict=True)])
        if dtype.kind == "f":
            values = values / 4
            for odd in choose.sample([np.nan, np.inf, -np.inf, -0.0], choose.choice([0, 0, 1, 4])):
                values[rng.random(values.shape) < 0.01] = odd
        elif dtype.kind == "b":
            values = values > choose.choice([-39, 0, 30])
        elif choose.random() < 0.3:
            values = values * rng.integers(0, 2**58, values.shape)
        whole = values.astype(dtype, order=choose.choice("CCCF"))
        arrays.append(whole[tuple(slice(None, None, step) for step in steps)])
    if choose.random() < 0.2:
        arrays[3] = choose.choice([arrays[0], arrays[0][::-1], arrays[1].T])
    return arrays


class Writer:
    def __init__(self, seed):
        self.random, self.seed = random.Random(seed + 1), seed
        self.lines, self.rounded = [], {}
        self.restart()

    def restart(self):
        self.names = dict(zip("abcd", arguments(self.seed), strict=True), np=np)
        for line in self.lines:
            exec(line, self.names)

    def pick(self, *choices):
        return self.random.choice(choices)

    def variable(self, suits=lambda value: True):
        def is_usable(name, value):
            is_array = isinstance(value, np.ndarray | np.generic)
            return is_array and name not in self.rounded and suits(value)

        names = [name for name, value in self.names.items() if is_usable(name, value)]
        return self.pick(*names, *names[-3:], *names[-2:])

    def array(self, kinds="biuf"):
        return self.variable(lambda value: value.ndim > 0 and value.dtype.kind in kinds)

    def like(self, name):
        return self.variable(lambda value: value.shape == self.names[name].shape)

    def wide(self):
        """NumPy's functions of bytes give float16, which is not compiled."""
        return self.variable(lambda value: value.itemsize > 1)

    def operand(self):
        number = self.pick("2", "3", "0", "1", "7", "0.5", "-1.25", "True", "np.float32(3)", "-2")
        return number if self.random.random() < 0.3 else self.variable()

    def axis(self, name):
        return self.random.randrange(-self.names[name].ndim, self.names[name].ndim)

    def axes(self, name):
        rank = self.names[name].ndim
        several = tuple(self.random.sample(range(rank), self.random.randint(1, rank)))
        axes = self.pick(None, self.axis(name), f"np.int32({self.axis(name)})", several)
        return f"axis={axes}" + self.pick("", "", ", keepdims=True")

    def slices(self, name):
        choices = [":", ":", "1:", ":-1", "::2", "::-1", "1:-1", "2::3", "0", "-1", "None"]
        return ", ".join(self.pick(*choices) for _ in self.names[name].shape)

    def mask(self, name):
        return f"{self.like(name)} {self.pick('>', '<=', '!=')} {self.pick(0, 1, 5, 100)}"

    def indices(self, length, source):
        """They are mostly in range."""
        offset = self.pick(0, 0, 0, 0, length, length, length, length, length, -1)
        return f"{source}.astype('i8') % {length} - {offset}"

    def key(self, name):
        """Integers or a mask for one axis, among slices."""
        shape = self.names[name].shape
        items, axis = self.slices(name).replace("None", ":").split(", "), self.axis(name)
        numbers = f"np.arange({shape[axis]}) * {self.pick(1, 2, 7)}"
        items[axis] = self.pick(f"{numbers} % 3 > 0", self.indices(shape[axis], f"({numbers})"))
        return ", ".join(items)

    def is_summed_exactly(self, *names):
        def is_small(value):
            finite = np.asarray(value, "f8")[np.isfinite(value)]
            return np.abs(finite).max(initial=0) <= 12 and (finite * 4 % 1 == 0).all()

        values = [self.names[name] for name in names]
        is_single = np.result_type(*values) == "f4"
        return all(map(is_small, values)) and not (is_single and max(v.size for v in values) > 4000)

    def elementwise(self):
        x, y, z = self.variable(), self.operand(), self.operand()
        exponents = f"({self.array('iu')} % 70).astype('u1')"
        return self.pick(
            f"{x} {self.pick(*OPERATORS)} {y}",
            f"{y} {self.pick(*OPERATORS)} {x}",
            f"({x} {self.pick(*OPERATORS)} {y}) {self.pick(*OPERATORS[:6])} {z}",
            f"np.{self.pick(*EXACT_UNARY)}({x})",
            f"np.{self.pick(*EXACT_FLOAT_UNARY)}({self.array('f')})",
            f"np.{self.pick(*EXACT_BINARY)}({self.wide()}, {y})",
            # Which of two zeros is the greater depends on the CPU.
            f"np.{self.pick(*EXTREMES)}({x}, {y}) + False",
            f"np.clip({x}, {self.pick(y, None, 0, -300)}, {self.pick(z, z, 2**40)}) + False",
            f"np.where({x}, {y}, {z})",
            f"{self.array('bi')}.astype('{self.pick(*DTYPES)}')",
            f"{self.array()}.astype('{self.pick('f4', 'f8', 'i8', 'i4', '?')}')",
            f"{self.array('f')}.round({self.pick(0, 1, -1)})",
            f"{self.array('iu')} ** {self.pick(2, 3, 5, -1, exponents)}",
            f"{self.array('i')}.round({self.pick(0, 1, -1)})",
            f"{self.pick('divmod', 'np.divmod')}({x}, {y})[{self.pick(0, 1)}]",
            f"np.{self.pick('modf', 'frexp')}({self.wide()})[{self.pick(0, 1)}]",
            f"np.ldexp({self.wide()}, {self.pick(3, self.array('i'))})",
            f"np.copysign({self.array('f')}, -2)",
        ), None

    def rounded_function(self):
        x, y = self.wide(), self.pick(self.wide(), "2", "0.5", "3", "-1", "1.5")
        unary, binary = self.pick(*ROUNDED_UNARY), self.pick(*ROUNDED_BINARY)
        return self.pick(f"np.{unary}({x})", f"np.{unary}({x})", f"np.{binary}({x}, {y})"), 1e-3

    def view(self):
        x = self.array()
        shape = self.names[x].shape
        return self.pick(
            f"{x}[{self.slices(x)}]",
            f"{x}[{self.slices(x)}]",
            f"{x}.T",
            f"{x}.reshape(-1)",
            f"{x}.ravel()",
            f"{x}.reshape({shape[::-1]})",
            f"{x}.reshape(-1, {shape[-1]})",
            f"{x}[..., None]",
            f"np.moveaxis({x}, 0, -1)",
            f"np.broadcast_to({x}, {(2, *shape)})",
            f"{x}.copy()",
            f"{x}.flatten()",
        ), None

    def reduction(self):
        x = self.array()
        values, axes = self.names[x], self.axes(x)
        name = self.pick(
            *"sum sum mean var std min max any all count_nonzero argmin argmax".split(),
            *"nansum nanmean nanstd nanmin nanmax nanargmax prod linalg.norm".split(),
        )
        is_exact = name in ("sum", "nansum") and self.is_summed_exactly(x)
        is_exact |= name == "mean" and values.dtype != "f4" and self.is_summed_exactly(x)
        is_exact |= name in ("sum", "nansum", "prod") and values.dtype.kind != "f"
        if is_exact or name.removeprefix("nan")[:3] in ("min", "max", "any", "all", "cou", "arg"):
            return f"np.{name}({x}, {axes}) + False", None
        finite = np.abs(values[np.isfinite(values)].astype("f8"))
        scale = finite.sum() if "sum" in name else finite.max(initial=0)
        if scale > 1e15 and values.dtype == "f4" or scale > 1e150:
            raise OverflowError
        if name == "linalg.norm" and values.ndim == 2:
            axes = self.pick(axes, "'fro'")
        return f"np.{name}({x}, {axes})", scale

    def indexing(self):
        x = self.array()
        shape, mask = self.names[x].shape, self.mask(x)
        first = self.indices(shape[0], self.array("biu"))
        last = self.indices(shape[-1], self.array("biu"))
        return self.pick(
            f"{x}[{mask}]",
            f"{x}[{mask}] * {self.like(x)}[{mask}]",
            f"{x}[{mask}].max() + False",
            f"{x}[({self.mask(x)}).reshape({shape[0]}, -1)[:, 0]]",
            f"{x}[{first}]",
            f"{x}[..., {last}]",
            f"{x}[{first}, {last}]",
            f"{x}[{self.key(x)}]",
            f"{x}[{self.key(x)}]",
            f"np.take({x}, {self.pick(last, last, -1)}, axis=-1)",
            f"np.flatnonzero({mask})",
            f"np.bincount(({first}).ravel() % 50, minlength={self.pick(0, 70)})",
        ), None

    def joining(self):
        x = self.array()
        y, axis = self.like(x), self.axis(x)
        return self.pick(
            f"np.concatenate([{x}, {y}, {x}], axis={self.pick(axis, axis, None)})",
            f"np.stack(({x}, {y}), {self.pick(axis, -1)})",
            f"np.{self.pick('vstack', 'hstack', 'column_stack')}([{x}, {y}])",
            f"np.cumsum({x}, axis={self.pick(axis, None)})",
            f"np.roll({x}, {self.pick(1, -2, 0)}, {axis})",
            f"np.diff({x}, {self.pick(1, 1, 2)}, axis={axis})",
        ), None

    def ordering(self):
        x, y = self.array(), self.array()
        axis, side = self.axis(x), self.pick("left", "right")
        anywhere, part = self.pick(axis, None), self.pick(0, 1)
        percents = self.pick(30, 99.5, [0, 12.5, 100], "np.arange(5, 100, 9)")
        # NumPy's own `nan` forms take a call for each line.
        is_brief = anywhere is None or self.names[x].size < 500 * self.names[x].shape[axis]
        nan = self.pick("", "nan") if is_brief else ""
        return self.pick(
            f"np.sort({x}, axis={anywhere}) + False",
            f"np.argsort({x}, {anywhere}, kind='stable')",
            f"np.argsort(np.arange({x}.size) * 7919 % 1000003)",
            f"np.unique({x}) + False",
            f"np.unique({x}, return_{self.pick('counts', 'index', 'inverse')}=True)[1]",
            f"np.{nan}median({x}, axis={anywhere}) + False",
            f"np.{nan}percentile({x}, {percents}, axis={anywhere}) + False",
            f"np.searchsorted(np.sort({x}.ravel()[:99]), {y}, side='{side}')",
            f"np.histogram({x}, {self.pick(1, 7, 80)}, {self.pick(None, (-3, 2.5))})"
            f"[{part}] + False",
            f"np.nonzero({x})[{-part}]",
        ), None

    def product(self):
        x = self.array("iuf")
        y = self.variable(lambda value: self.names[x].shape[-1] in value.shape)
        if not self.is_summed_exactly(x, y):
            raise OverflowError
        product = self.pick(f"{x} @ {y}", f"{x} @ {y}.T", f"{x}.T @ {y}", f"{x}.T.dot({x})")
        return self.pick(f"{product} + False", f"np.outer({x}[..., :9], {y}[..., :3])"), None

    def creation(self):
        x, dtype = self.array(), self.pick(*DTYPES)
        shape = self.names[x].shape
        return self.pick(
            f"np.zeros({shape}, '{dtype}')",
            f"np.full({shape}, 2.5)",
            f"np.ones_like({x})",
            f"np.arange({shape[-1]})",
            f"np.arange(0.5, {shape[-1]}, 0.7)",
            f"np.linspace(-1, 2, {shape[-1]})",
            f"np.eye({shape[0]}, {shape[-1]}, 1)",
        ), None

    def write(self):
        x, y = self.array(), self.operand()
        key, mask, operator = self.slices(x), self.mask(x), self.pick(*OPERATORS[:12])
        part, advanced = f"{self.like(x)}[{key}]", self.key(x)
        # Floats that do not fit convert differently on each CPU.
        integers = self.variable(lambda value: value.dtype.kind != "f")
        counts = self.indices(len(self.names[x]), self.array("biu"))
        return self.pick(
            f"{x} {operator}= {y}",
            f"{x} {operator}= {y}",
            f"{x}[{key}] {operator}= {part}",
            f"{x}[{key}] = {self.pick('3', 'True', part + ' > 1')}",
            f"{x}[...] = {integers}",
            f"{x}[1:] = {x}[:-1]",
            f"{x}[{mask}] = {self.pick(0, 5)}",
            f"{x}[{mask}] {operator}= 2",
            f"{x}[{mask}] = {x}[{mask}][::-1]",
            f"{x}[{advanced}] = {self.pick('3', f'{self.like(x)}[{advanced}][::-1] > 1')}",
            f"{x}[{advanced}] = {x}[{advanced}][::-1]",
            f"{x}[{advanced}] {operator}= 2",
            f"np.add({self.like(x)}, {y}, out={x})",
            f"np.multiply({x}, {x}, out={x}, where={mask})",
            f"np.add.at({x}, {counts}, 1)" if self.is_summed_exactly(x) else f"{x} *= {x}",
        )

    def statement(self):
        """Adds one if it runs. Tells whether it raised instead."""
        kinds = [self.elementwise] * 5 + [self.view, self.reduction] * 3 + [self.write] * 4
        kinds += [self.rounded_function, self.indexing, self.indexing, self.joining]
        kind = self.pick(*kinds, self.ordering, self.product, self.creation)
        name = f"v{len(self.lines)}"
        try:
            line = kind()
        except (IndexError, OverflowError):
            return False
        if kind != self.write:
            line, scale = f"{name} = {line[0]}", line[1]
        try:
            self.refuse_huge(line)
            exec(line, self.names)
        except MemoryError:
            return False
        except Exception:
            if self.random.random() < 0.015:
                self.lines.append(line)
                return True
            if kind == self.write:
                self.restart()
            return False
        if kind != self.write:
            value = self.names[name]
            if np.size(value) > MOST_ELEMENTS or np.asarray(value).dtype == "f2":
                del self.names[name]
                return False
            if scale is not None:
                self.rounded[name] = scale
        self.lines.append(line)
        return False

    def refuse_huge(self, line):
        """Two arrays in a statement may give all their pairs."""
        used = compile(line, "<line>", "exec").co_names
        shapes = {np.shape(self.names[n]) for n in used if n in self.names and n != "np"}
        sizes = sorted(int(np.prod(shape)) for shape in shapes)
        if "@" in line or "dot" in line or "outer" in line:
            pairs = max(max(shape, default=1) for shape in shapes) ** 2
            is_huge = pairs > MOST_ELEMENTS and all(len(shape) > 1 for shape in shapes)
            is_huge |= "outer" in line and sizes[-1] > 10_000 and any(len(s) > 1 for s in shapes)
        elif "astype('i8') %" in line:
            rows = max(int(np.prod(shape)) // max(min(shape, default=1), 1) for shape in shapes)
            is_huge = any(len(shape) > 1 for shape in shapes) and sizes[-1] * rows > 3e7
        else:
            try:
                is_huge = np.prod(np.broadcast_shapes(*shapes)) > 4 * MOST_ELEMENTS
            except ValueError:
                is_huge = any(1 in shape for shape in shapes) and sizes[-1] > 2000
        if is_huge:
            raise MemoryError


def program(seed):
    with warnings.catch_warnings(), np.errstate(all="ignore"):
        warnings.simplefilter("ignore")
        writer, raises = Writer(seed), False
        length = writer.random.randint(2, 12)
        while len(writer.lines) < length and not raises:
            raises = writer.statement()
    made = [name for name in writer.names if name.startswith("v")]
    results = [
        n for n in made if n in writer.rounded or n == made[-1] or writer.random.random() < 0.3
    ]
    body = [*writer.lines, f"return [{', '.join(results)}]"]
    source = "def program(a, b, c, d):\n" + "".join(f"    {line}\n" for line in body)
    return Program(source, [writer.rounded.get(name) for name in results], raises)
