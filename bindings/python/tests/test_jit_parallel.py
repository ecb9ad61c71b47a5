"""Which loops `weld.jit` runs in parallel, and that they keep CPython's results.

Each case is the lines of a function, separated by `|`, and what `explain` says of its first loop.
The operator is written `¦`.
"""

import textwrap
from random import Random

import numpy as np
import pytest
from same_calls import assert_agrees, load

import weld

COUNT = 3000


def arguments():
    """Floats that sum exactly in any order, keys, words, and an array to write to."""
    random = np.random.default_rng(0)
    keys = random.integers(0, 8, COUNT).tolist()
    return random.integers(-40, 40, COUNT) / 4, keys, [f"é{k}" for k in keys], np.zeros(COUNT)


def function_of(lines, folder):
    body = "".join(f"    {line}\n" for line in lines.split("|"))
    return load(f"def f(xs, ks, ws, out):\n{body}".replace("¦", "|"), folder)


def checked_loop(lines, folder):
    return assert_agrees(function_of(lines, folder), arguments).explain(*arguments()).loops[0]


EACH, KEYED = "for i, x in enumerate(xs):", "for k, w, x in zip(ks, ws, xs):"

PARALLEL = {
    "a merger": [
        f"s = 0|{EACH} s += x|return s",
        f"s = 0|{EACH}| if x > 0: s = x + s| else: s -= 1|return s",
        "return sum(x * x for x in xs if x > 0)",
        f"lo = hi = xs[0]|{EACH} lo, hi = min(lo, x), max(x, hi)|return lo, hi",
        f"lo, hi = 1e9, -1e9|{EACH}| if x < lo: lo = x| if x >= hi: hi = x|return lo, hi",
        f"m = 0.0|{EACH} m = m if m > x else x|return m",
        f"best = 9.0|{EACH}| if abs(x - 3.1) <= abs(best - 3.1): best = x|return best",
        "m = None|for p in zip(xs, ks):| if m is None or p[0] < m[0]: m = p|return m",
        "s, i = 0, 5|while i <= len(ks) - 1:| if ks[i]: s += i| i += 1|return s, i",
        f"seen = False|{EACH}| if x > 9: seen = True|return seen",
        f"ok = True|{EACH} ok = ok and x < 9|return ok",
        f"m, at = -math.inf, -1|{EACH}| if x > m: m, at = x, i|return m, at",
        f"m = at = None|{EACH}| if m is None or x <= m: m, at = x, i|return m, at",
        f"best = (-99.0, 0)|{EACH} best = max(best, (x, i))|return best",
        "at = 0|for i in range(len(xs)):| if xs[i] > xs[at]: at = i|return at",
        "best = ''|for w in ws:| if len(w) > len(best): best = w|return best",
        f"m = 0|{EACH}| if abs(x) > m: m = abs(x)|return m",
        "s = i = 0|while i < len(xs):| s += xs[i]| i += 1|return s",
    ],
    "a vecbuilder": [
        f"r = []|{EACH}| if x > 0: r.append((i, x))|return r",
        f"r = []|{EACH} r += [x, -x]|return r",
        f"{EACH} out[i] = x * 2",
        f"{EACH} out[-1 - i] += x",
        f"{EACH} out[i - 5] = x",
        f"{EACH} out[ks[i]] = x",
        f"{EACH} out[i] = 1 // (i - 2000)",
        "return [w.upper() + str(k) for k, w in zip(ks, ws) if k]",
        "m = out.reshape(-1, 3)|for i in range(len(m)):| for j in range(3): m[i, j] = i - j",
        "m = out.reshape(-1, 3)|for i in range(len(m)): m[i] = i",
        "m = xs.reshape(-1, 3)|for row in m: row /= 2",
        "for i in range(1, len(xs)):| if xs[i - 1] > 0: out[i] = 1| xs[i - 1] = 7",
        "m = [[0] * 2] * 900|for i in range(900): m[i][0] = i|return m",
    ],
    "vectorized": [
        f"m, r = xs.reshape(-1, 30), out[:2500].reshape(50, 50)|for a in range(3, 50):"
        f"| for b in range({bounds}):|  t = 0.0|  for k in range(30): t += {term}|  r[a, b] = t"
        for bounds in ["a, 50", "a + 1, 40", "a", "2, a + 1"]
        for term in ["m[a, k] * m[b, k]", "m[a, k] * m[b - a + 50, k] + 8 // (a - b or 1)"]
    ],
    "a vecmerger": [
        f"{KEYED} out[k] += x",
        f"{KEYED} out[k - 4] = out[k - 4] - x",
        f"h = [0] * 9|{KEYED} h[k] += x|return h",
        f"h = [-0.0] * 9|{KEYED} h[k] += 1|return h",
        f"h = np.zeros(9, np.uint8)|{KEYED} h[k] += 1|return h",
        f"h = [[0] * 2] * 8|{KEYED} h[k][k % 2] += 1|return h",
        f"{KEYED} out[k] = max(out[k], x)",
        "h, m = np.zeros((8, 3)), xs.reshape(-1, 3)|for k, row in zip(ks, m): h[k] += row|return h",
        f"h = np.zeros((8, 2))|{KEYED}| h[k, 0] += x| h[k, 1] += 1|return h",
    ],
    "a dictmerger": [
        f"d = {{}}|{KEYED} d[w] = d.get(w, 0) + x|return d",
        f"d = {{}}|{KEYED}| if w in d: d[w] += 1| else: d[w] = 1|return d",
        f"d = {{}}|{KEYED}| if w not in d: d[w] = 0| d[w] += k|return d",
        f"d = {{}}|{KEYED} d[w] = d[w] + 1 if w in d else 1|return d",
        f"d = {{}}|{KEYED} d[w] = d.setdefault(w, 0) + 1|return d",
        f"d = {{}}|{KEYED}| n = d.get(w)| d[w] = 1 if n is None else n + 1|return d",
        f"d = defaultdict(float)|{KEYED} d[k, w] -= x|return d",
        f"d = Counter()|{KEYED} d[w] += 1|return d",
        f"d = Counter()|{KEYED} d.update(w)|return d",
        f"d = {{}}|{KEYED} d[w] = max(d.get(w, 0.0), x)|return d",
        f"d = {{}}|{KEYED} d[w] = min(d.get(w, x), x)|return d",
        f"d = {{}}|{KEYED}| if w not in d or x < d[w]: d[w] = x|return d",
        f"d = {{0: 0}}|{KEYED} d[k] += 1|return d",
        f"d = {{}}|{KEYED} d[w] = d.get(w, False) ¦ (x > 9)|return d",
        "return {w: k for k, w in enumerate(ws)}",
    ],
    "a groupbuilder": [
        f"d = defaultdict(list)|{KEYED} d[w].append(x)|return d",
        f"d = {{}}|{KEYED} d.setdefault(k, []).append(x)|return d",
        f"d = {{}}|{KEYED}| if k in d: d[k].append(x)| else: d[k] = [x]|return d",
        f"d = {{}}|{KEYED}| if k not in d: d[k] = []| d[k].append(x)|return d",
        f"d = defaultdict(list)|{KEYED} d[w] += [x]|return d",
        f"d = defaultdict(set)|{KEYED} d[w].add(x)|return d",
        f"d = dict.fromkeys(range(8), [0.0])|{KEYED} d[k].append(x)|return d",
        f"d = [[0.0]] * 8|{KEYED} d[k].append(x)|return d",
    ],
    "a grouping by key": [
        f"{KEYED} out[k] = out[k] * 0.5 + x",
        f"{KEYED} out[k - 4] = out[k - 4] * 0.5 + x",
        f"h = [1] * 8|{KEYED} h[k] = (h[k] * 31 + int(x)) % 1009|return h",
        f"d = {{}}|{KEYED} d[w] = d.get(w, 0.0) * 0.5 + x|return d",
        f"d = {{3: 1}}|{KEYED} d[k] = (d.get(k, 1) * 31 + int(x)) % 1009|return d",
        f"d = {{'é1': 2.0}}|{KEYED}| if x > 0 or w in d: d[w] = x - d.get(w, 0.0)|return d",
        f"a, b = {{}}, {{}}|{KEYED}| if w not in a: a[w] = b[w] = 0| a[w] += x| b[w] += 1|return a",
    ],
    "a search": [
        f"{EACH}| if x > 9 and i > 2000: return i|return -1",
        f"at = None|{EACH}| if x > 99:|  at = i|  break|return at",
        f"s = 0|{EACH}| out[i] = x| s += x| if i == 1700: break|return s",
        f"{EACH}| if i > 2500 and x > 0: break|else: return None|return i, x",
        "return any(w == 'x' for w in ws)",
    ],
    "split": [f"s = 0.0|{EACH} s = s * 0.5 + math.sin(x) * math.exp(x)|return s"],
}

SEQUENTIAL = [
    ("`s`", f"s = 0.0|{EACH} s = s * 0.5 + x|return s"),
    ("`s`", f"s = 0.0|{EACH}| s += x| out[i] = s"),
    ("`s`", f"s = 0.0|{EACH} s = x - s|return s"),
    ("`s`", f"s = 0.0|{EACH} s *= 1e300 + x|return s"),
    ("`s`", f"s = np.float32(0)|{EACH} s += np.float32(x / 3)|return s"),
    ("`s`", f"s = 0.0|{EACH}| s += x| if s > 50: break|return i"),
    ("`m`", f"m = n = 0|{EACH}| if x > m: m, n = x, n + 1|return n"),
    ("`out`", f"{EACH} out[i] = out[i - 1] + x"),
    ("`out`", f"{KEYED} out[k] += out[0] % 3 + 1"),
    ("`xs`", "for i in range(len(xs) - 1, 0, -1): xs[i] = xs[i] - xs[i - 1]"),
    ("`r`", f"r = [0.0]|{EACH} r.append(r[-1] + x)|return r"),
    ("`d`", f"d = {{}}|{KEYED} d.setdefault(w, len(d))|return d"),
    ("`n`", "t, n = 0, 27|while n != 1:| t += 1| n = 3 * n + 1 if n % 2 else n // 2|return t"),
]


@pytest.mark.parametrize(
    ("shape", "lines"), [(shape, lines) for shape, all in PARALLEL.items() for lines in all]
)
def test_parallel(shape, lines, tmp_path):
    loop = checked_loop(lines, tmp_path)
    assert loop.is_parallel and shape in loop.reason, loop.reason


@pytest.mark.parametrize(("variable", "lines"), SEQUENTIAL)
def test_sequential(variable, lines, tmp_path):
    loop = checked_loop(lines, tmp_path)
    assert not loop.is_parallel and variable in loop.reason, loop.reason


@pytest.mark.parametrize(
    "lines",
    [
        f"v = out[1:]|{EACH}| if i < len(v): v[i] = out[i] + x",
        f"a, b = [], []|c = a if ks[0] >= 0 else b|{EACH}| a.append(i)| c.append(-i)|return a",
        f"xs[1500] = math.nan|m = 0.0|{EACH} m = max(x, m)|return m",
        f"xs[0] = math.nan|m = xs[0]|{EACH} m = max(m, x)|return m",
        f"d = {{}}|{KEYED}| d[k] = d.get(k, 0) + 1| d[-k] = d.get(-k, 0) + 2|return d",
        f"d = {{}}|{KEYED} d[k] = d.get(k, 5) + (1 if x > 0 else 0.5)|return d",
        f"d = {{}}|{EACH} d[0 if i % 7 else 0.0] = i|return d",
        f"d = {{}}|{KEYED}| d.setdefault(k, [])| if k: d[k].append(x)|return d",
        f"e, d = [], {{}}|{KEYED} d.setdefault(k, e).append(x)|return d",
        f"d = {{}}|{KEYED}| if k not in d: d[k] = []| d[k].append(len(d[k]))|return d",
        f"h = [0] * 9|{KEYED}| old = h[k]| h[k] = old + 1| out[k] = old",
        f"d = {{}}|{EACH}| d[i % 3] = d.get(i % 3, 0) + 1| out[i] = len(d)",
        f"h = [0] * 8|{KEYED}| if x > h[k]: h[k] = x|return h",
        f"h = [[0], [0, 0, 0]]|{KEYED} h[k % 2][-1] += 1|return h",
        f"{EACH}| out[i % 9] = out[i % 9] / 2 + x| ks[i] = 1 // (i - 2000)",
        f"{EACH} out[i * ks[0] * 0 + 1] += x",
        f"t = [0.0]|{EACH}| t[0] = x| out[i] = t[0] + 1|return t",
        f"r = []|row = [0]|{EACH}| row[0] = i| r.append(row)|return r[0]",
        f"r = []|t = [0]|{EACH}| u = [t]| u[0][0] += 1| r.append(t[0])|return r",
        f"r = []|t = [0]|{EACH}| u = t if i % 2 else [0]| u[0] += 1| r.append(u[0])|return r",
        "d = dict(enumerate(ks))|for k in d: d[k + 9000] = 1|return d",
        f"h = [False] * 9|{KEYED} h[k] += 1|return h",
        f"h = np.zeros(8, np.uint8)|{KEYED} h[k] += k * 40|return h",
        f"h = [0] * 9|{EACH}| old = h[i // 400]| h[i // 400] = i if i != old else old|return h",
        f"h = [0] * 9|{EACH}| k = i // 400| if 0.0 >= h[k]: h[k] = 0.0|return h",
        "h, r, ks[5] = [0] * 8, [0] * len(ks), -1|for i, k in enumerate(ks):"
        "| h[k] = (h[k] * 3 + 1) % 7| if h[k] > 3: r[i] = 1|return r",
        f"s = 0|{EACH} s += -(2**62) if i < 2 else 2**62 if i > 2996 else 0|return s",
        f"s = 0|{EACH} s += np.uint8(1) if i == 2000 else 1|return s",
        "at = -1|for i in range(len(xs)):| if xs[i] > xs[at]: at = i|return at",
        "at = 9000|for i in range(len(xs)):| out[i] = 1| if i > 99 and xs[i] > xs[at]: at = i",
        "at = 0|for i in range(len(xs)):| if xs[i] > xs[at]: at = i| out[i] = xs[at]",
        "at = 0|for i in range(1, len(xs)):| if xs[i] > xs[at]: at = i - 1|return at",
        "s, i = 0, 2**63 - 9|while i <= 2**63 - 2: s, i = s + 1, i + 1|return s, i",
        "i = 0|while i < len(ks):| if i < 9: ks.append(i)| i += 1|return i",
        f"d = {{}}|{KEYED}| n = d.get(w)| d[w] = 5| d[w] = 1 if n is None else n + 1|return d",
        "for i in range(len(xs) - 1, 0, -1 - ks[0] // 9): xs[i] = xs[i] - xs[i - 1]",
        "for i in range(len(xs) - 1, 0, -1 - ks[0] // 9): ks[i - 1] = ks[i] // 2 + i",
        f"{EACH} out[i] = (i + (-2 <= np.float32(x) < 6.5)) * 0.3 + np.float32(x)",
        f"d = {{}}|{KEYED} d[k] = d[k] + -0.0 * k if k in d else -0.0 * k|return d",
        f"s = 2**53|{EACH} s += 0.0 if i == 2999 else 1|return s",
    ],
)
def test_hazard_keeps_the_result(lines, tmp_path):
    checked_loop(lines, tmp_path)


def test_a_round_after_the_exit_may_be_endless(run_python):
    script = """
        import signal, weld
        @weld.jit
        def f(ns):
            s = 0
            for n in ns:
                steps = 0
                while n != 1:
                    n, steps = 3 * n + 1 if n % 2 else n // 2, steps + 1
                s = s // 2 + steps
                if s > 300: break
            return s
        signal.alarm(5)
        print(f([*range(1, 100_000), 0]))"""
    assert run_python(textwrap.dedent(script)) == "309\n"


@pytest.mark.parametrize(
    ("lines", "written"),
    [
        (f"s = 1|{EACH}| out[i] = 1| s *= 2 if i % 40 == 0 else 1", 62 * 40 + 1),
        (f"s = 2**63 - 1000|{EACH}| out[i] = 1| s += 1", 1000),
        (f"s = 0|{EACH}| out[i] = 1| s += 2**52", 2048),
        (f"h = [2**63 - 1000]|{EACH}| out[i] = 1| h[i // 9000] += 1", 1000),
        (f"d = {{}}|{EACH}| out[i] = 1| d[0] = d.get(0, 0) + 2**52", 2048),
    ],
)
def test_an_overflow_leaves_the_writes_before_it(lines, written, tmp_path):
    weld.configure(min_elements=0)
    args = arguments()
    with pytest.raises(OverflowError):
        weld.jit(function_of(lines, tmp_path))(*args)
    assert args[-1].tolist() == [1] * written + [0] * (COUNT - written)


def affine_loop(random):
    """Reads and writes at linear indices. Each number is in the text or comes from `ks`."""

    def number(*choices):
        value = random.choice(choices)
        return f"({value})" if random.random() < 0.6 else f"({value} + ks[0] // 9)"

    scale, has_inner = number(-3, -2, -1, 0, 1, 1, 2, 3), random.random() < 0.4
    rounds = random.choice(["0, 400", f"400, 0, {number(-1, -2)}", f"-90, 400, {number(1, 3)}"])

    def index():
        own = scale if random.random() < 0.8 else number(-1, 1, 2)
        inner = random.choice([" + j", " - j", ""]) if has_inner else ""
        return f"{random.choice(['', '', '1500 + '])}i * {own}{inner} + {number(-1, 0, 0, 1, 2)}"

    name = random.choice(["xs", "out"])
    lines = [f"{name}[{index()}] {random.choice(['=', '+='])} {name}[{index()}] // 2 + i"]
    lines += [f"{name}[{index()}] = i"] * (random.random() < 0.3)
    inner = f"| for j in range({number(2, 3, 4)}):" if has_inner else ""
    return f"for i in range({rounds}):{inner}" + "".join(f"|  {line}" for line in lines)


@pytest.mark.parametrize("seed", range(40))
def test_linear_indices_keep_the_result(seed, tmp_path):
    checked_loop(affine_loop(Random(seed)), tmp_path)
