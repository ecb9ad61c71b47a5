"""Calls of `weld.jit`: programs, arguments, globals, errors, refusals, threads and memory."""

import copy
import itertools
import math
import os
import textwrap
import warnings
from collections import Counter, deque
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest

import weld

IMPORTS = """\
import bisect, heapq, itertools, math, operator
from collections import Counter, defaultdict, deque
import numpy as np
"""
NUMBERS = itertools.count()


def load(source, folder):
    """The function `f` of a source, from a file of its own."""
    path = folder / f"program_{next(NUMBERS)}.py"
    source = IMPORTS + textwrap.dedent(source)
    path.write_text(source, encoding="utf-8")
    names = {}
    exec(compile(source, str(path), "exec"), names)
    return names["f"]


def spelled(value):
    """Text that differs if a type, a value or the order of a dictionary does."""
    if isinstance(value, np.ndarray):
        return f"array({value.tolist()}, {value.dtype}, {value.shape})"
    # These come back as Python's own numbers.
    if isinstance(value, np.float64 | np.int64 | np.bool):
        return repr(value.item())
    if isinstance(value, dict):
        parts = [f"{spelled(key)}: {spelled(item)}" for key, item in value.items()]
    elif isinstance(value, list | tuple | deque):
        parts = map(spelled, value)
    elif isinstance(value, set | frozenset):
        parts = sorted(map(spelled, value))
    else:
        return repr(value)
    return f"{type(value).__name__}({', '.join(parts)})"


def outcome(function, args):
    """What a call gives or raises, and what it leaves of a copy of its arguments."""
    args = args() if callable(args) else copy.deepcopy(args)
    try:
        with warnings.catch_warnings(action="ignore"):
            result = spelled(function(*args))
    except weld.UnsupportedError:
        raise
    except Exception as error:
        # NumPy raises classes of its own, which stand for these.
        result = next(it for it in type(error).__mro__ if "numpy" not in it.__module__).__name__
    return f"{result} leaving {spelled(args)}"


def difference(plain, jitted, args):
    expected, got = outcome(plain, args), outcome(jitted, args)
    if expected == got:
        return None
    start = max(len(os.path.commonprefix([expected, got])) - 60, 0)
    return f"CPython {expected[start:][:160]}, Weld {got[start:][:160]}"


def assert_agrees(plain, args):
    jitted = weld.jit(plain)
    for least in (None, 0):
        weld.configure(min_elements=least)
        found = difference(plain, jitted, args)
        assert not found, f"with min_elements={least}: {found}"
    return jitted


# Each defines `f`, and its last line calls it.
PROGRAMS = {
    "shortest paths": """
        def f(graph, source):
            dist, before, heap = {source: 0}, {source: None}, [(0, source)]
            while heap:
                d, u = heapq.heappop(heap)
                if d > dist[u]: continue
                for v, w in graph.get(u, []):
                    if d + w < dist.get(v, float("inf")):
                        dist[v], before[v] = d + w, u
                        heapq.heappush(heap, (d + w, v))
            path, node = [], "c"
            while node is not None:
                path.append(node)
                node = before[node]
            return dist, path[::-1]
        f({"a": [("b", 1.5), ("c", 9)], "b": [("c", 2)], "c": []}, "a")""",
    "flood fill": """
        STEPS = ((0, 1), (1, 0), (0, -1), (-1, 0))
        def f(grid):
            seen, queue = {(0, 0)}, deque([(0, 0, 0)])
            while queue:
                r, c, far = queue.popleft()
                for dr, dc in STEPS:
                    y, x = r + dr, c + dc
                    if 0 <= y < len(grid) and 0 <= x < 3 and grid[y][x] != "#":
                        if (y, x) not in seen:
                            seen.add((y, x))
                            queue.append((y, x, far + 1))
            return far, seen
        f(["..#", "#.é", "..."])""",
    "a list that grows while it is read": """
        def f(n):
            order = [1]
            for x in order:
                if 2 * x < n: order += [2 * x, 2 * x + 1]
            return order
        f(5000)""",
    "a list that shrinks while it is read": """
        def f(xs):
            for i, x in enumerate(xs):
                if x % 2: xs.remove(x)
            for x in reversed(xs): xs.pop(0)
        f([1, 3, 5, 6, 7, 8])""",
    "a deque that changes while it is read": """
        def f(q):
            for x in q:
                q.popleft()
                q.append(x + 1)
        f(deque([1, 2, 3]))""",
    "a deque that gets back its items while it is read": """
        def f(q):
            for x in q: q.append(q.pop())
        f(deque([1, 2, 3]))""",
    "a dict whose keys change while it is read": """
        def f(d):
            d = dict(d)
            for k in d: d[k + 10] = d.pop(k)
        f({1: 2, 3: 4})""",
    "a dict that has a key for a while as it is read": """
        def f(d):
            for k in d:
                d[-1] = k
                d[k] += d.pop(-1)
        f({1: 2, 3: 4})""",
    "containers that change in place": """
        def f(counts, table, q):
            counts += Counter("abc")
            counts -= {"a": 9}
            counts |= Counter("dd")
            counts &= Counter("bbd")
            table |= [(1, 2)]
            q *= 2
        f(Counter("aab"), {0: 1}, deque([1, 2]))""",
    "nonlocals that change their types in a recursion": """
        def f(xs):
            total, best = 0, None
            def walk(lo, hi):
                nonlocal total
                if hi - lo > 1: return walk(lo, (lo + hi) // 2) + walk((lo + hi) // 2, hi)
                total += xs[lo]
                note(lo)
                return 1
            def note(at):
                nonlocal best
                if best is None or xs[at] > xs[best]: best = at
            return walk(0, len(xs)), total, best
        f([1.5, 4.0, -2.0])""",
    "columns of several types": """
        def f(pairs):
            names, ages = zip(*pairs)
            return names, ages
        f([("a", 1), ("bc", 2)])""",
    "backtracking": """
        def f(n):
            found, row, count = [], [], 0
            def place(r):
                nonlocal count
                if r == n:
                    count += 1
                    found.append(row[:])
                    return
                for c in range(n):
                    if all(c != q and abs(c - q) != r - i for i, q in enumerate(row)):
                        row.append(c)
                        place(r + 1)
                        row.pop()
            place(0)
            return count, found
        f(6)""",
    "memoized recursion": """
        def ways(a, b, memo):
            if not a or not b: return len(a) + len(b)
            if (a, b) not in memo:
                same = ways(a[1:], b[1:], memo) + (a[0] != b[0])
                memo[a, b] = min(same, ways(a[1:], b, memo) + 1, ways(a, b[1:], memo) + 1)
            return memo[a, b]
        def f(words): return [ways(a, b, {}) for a in words for b in words]
        f(["kätzchen", "sitting", ""])""",
    "merge sort": """
        def f(xs):
            if len(xs) < 2: return xs
            a, b, out = f(xs[: len(xs) // 2]), f(xs[len(xs) // 2 :]), []
            while a and b: out.append((a if a[0] <= b[0] else b).pop(0))
            return out + a + b
        f([str(n * 7919 % 1009) for n in range(3000)])""",
    "union and find": """
        def f(n, edges):
            parent = list(range(n))
            def find(x):
                if parent[x] != x: parent[x] = find(parent[x])
                return parent[x]
            for a, b in edges: parent[find(a)] = find(b)
            return [find(x) for x in range(n)], parent
        f(500, [(n, n * n % 500) for n in range(400)])""",
    "anagrams": """
        def f(text):
            groups = defaultdict(list)
            for word in text.lower().split(): groups[tuple(sorted(word))].append(word)
            return sorted(groups.values(), key=lambda it: (-len(it), it[0]))
        f("Été tée eté x " * 900)""",
    "nested counts": """
        def f(words):
            after, deep = defaultdict(Counter), defaultdict(lambda: defaultdict(int))
            for a, b in zip(words, words[1:]):
                after[a][b] += 1
                deep[a][b] += 1
            return {a: dict(it) for a, it in after.items()}, [dict(it) for it in deep.values()]
        f(list("abracadabra"))""",
    "a table that starts at infinity": """
        def f(coins, total):
            best = [0] + [math.inf] * total
            for coin in coins:
                for t in range(coin, total + 1): best[t] = min(best[t], best[t - coin] + 1)
            return best
        f((3, 7), 30)""",
    "swapped buffers": """
        def f(u):
            v = u.copy()
            for _ in range(5):
                for i in range(1, len(u) - 1):
                    for j in range(1, u.shape[1] - 1): v[i, j] = (u[i - 1, j] + u[i, j + 1]) / 2
                u, v = v, u
            return u
        f(np.arange(9000.0).reshape(90, 100).T)""",
    "rows": """
        def f(m):
            m[0], m[1] = m[1], m[0]
            m[[0, 2][1]] -= m[0] * 2
            m[1:] += m[:-1]
            m[0] = m[0, ::-1]
            m[:, 0] = m[0]
            m += m.T
            for row in m: row /= row[0]
        f(np.arange(1.0, 10).reshape(3, 3))""",
    "a copy of an array in Fortran order": """
        def f(a, b):
            c = a * 2
            c[0, 0] = 1
            return c.ravel(), (a + b).tolist()
        f(np.ones((2, 3), order="F"), np.eye(2, 3))""",
    "a slice of a list is read as it was": """
        def f(xs):
            for i, x in enumerate(xs[:-1]): xs[i + 1] += x
            for i, x in enumerate(xs[::-1]): xs[i] = x
        f([1, 2, 3, 4])""",
    "a closure sees the latest value": """
        def f(n):
            k = 1
            scale = lambda x: x * k
            later = (x * k for x in range(n))
            k, n = 5, 1
            return scale(2), list(later)
        f(3)""",
    "a default is taken once": """
        def note(x, seen=[]):
            seen.append(x)
            return x
        def f(n):
            def add(x, k=n): return x + k
            n += 1
            return add(note(1))
        f(3)""",
    "a view follows its dict": """
        def f(d):
            keys = d.keys()
            d["z"] = 1
            return list(keys)
        f({"a": 0})""",
    "identity": """
        def f(rows): return rows[0] is rows[1], rows[0] is rows[2]
        f([[1]] * 2 + [[1]])""",
    "a variable that may be unbound": """
        def f(xs):
            for x in xs: last = x
            return last
        f([])""",
    "arithmetic on None": """
        def f(d, out):
            for k in "ab": out.append(d.get(k) + 1)
        f({"a": 1}, [])""",
    "a list joined to a tuple": """
        def f(xs): return xs + tuple(xs)
        f([1])""",
    "a negative extent": """
        def f(n): return len(np.empty(n))
        f(-1)""",
    "an unused failure": """
        def f(xs, d):
            for x in xs: int(x), d[x]
        f(["1", "2"], {"1": 0})""",
    "a store that does not fit": """
        def f(a):
            for i in range(len(a)): a[i] = i
        f(np.zeros(3000, np.uint8))""",
    "unpacking": """
        def f(lines, out):
            for line in lines:
                first, *rest = line.split()
                key, value = first.split("=")
                out[key] = (int(value), rest)
        f(["a=1 x y", "b=2", "c"], {})""",
    "a result of several shapes": """
        def f(xs, target):
            seen = {}
            for i, x in enumerate(xs):
                if (j := seen.get(target - x)) is not None: return j, i
                seen[x] = i
            return None
        f([2, 7, 11], 18)""",
    "a name that changes its type": """
        def f(line):
            line = line.split(",")
            line = [float(x) for x in line]
            return line
        f("1,2.5")""",
    "records as lists of lists": """
        def f(spans):
            merged = []
            for lo, hi in sorted(spans):
                if merged and lo <= merged[-1][1]: merged[-1][1] = max(merged[-1][1], hi)
                else: merged.append([lo, hi])
            return merged, [list(column) for column in zip(*merged)]
        f([[1, 3], [8, 9], [2, 5]])""",
    "the columns of no rows": """
        def f(pairs): names, ages = zip(*pairs[1:])
        f([("a", 1)])""",
    "a slice of a deque": """
        def f(q): return q[:1]
        f(deque([1, 2]))""",
    "endless recursion": """
        def f(n): return f(n + 1) + 1
        f(0)""",
    "a generator of random numbers": """
        def f(seed, n):
            out = []
            for _ in range(n):
                seed = (seed * 1103515245 + 12345) & 0x7FFFFFFF
                out.append(f"{seed % 100}%" if seed % 2 else hex(seed))
            return out
        f(1, 9)""",
}


@pytest.mark.parametrize("name", PROGRAMS)
def test_program(name, tmp_path):
    source, call = PROGRAMS[name].rsplit("\n", 1)
    args = eval(call, {"f": lambda *args: args, "np": np, "deque": deque, "Counter": Counter})
    assert_agrees(load(source, tmp_path), args)


@pytest.mark.parametrize(
    "line",
    ["a[1:] += a[:-1]", "a -= a[0]", "a *= a.T", "a += b[0]", "a += b", "a[0] += [1, 2, 3]"]
    + ["a //= 2; a **= 2; a ^= 5", "a /= 2", "a += b[0, :2]", "u += a", "u += 250", "u[:0] += 300"]
    + ["c = a if len(a) else b; b += c[::-1]"],
)
def test_arrays_change_in_place(line, tmp_path):
    plain = load(f"def f(a, b, u): {line}", tmp_path)
    jitted, square = weld.jit(plain), lambda: np.arange(9).reshape(3, 3)
    assert not difference(plain, jitted, (square(), square() + 1, square().astype(np.uint8)))
    assert not difference(plain, jitted, lambda: (a := square(), a[::-1], a.astype(np.uint8)))


def shift(source, target):
    for i in range(len(source)):
        target[i] = source[i] + 1


@pytest.mark.parametrize(
    "split",
    [
        lambda a: (a, a),
        lambda a: (a[:-1], a[1:]),
        lambda a: (a[::-1], a),
        lambda a: (a[::2], a[1::2]),
        lambda a: (a.view(np.int32)[:3000], a),
        lambda a: (a, np.broadcast_to(a, a.shape)),
        lambda a: (a, np.lib.stride_tricks.as_strided(a, strides=(0,))),
        lambda a: [a.tolist()] * 2,
    ],
)
def test_arguments_that_share_memory(split):
    assert_agrees(shift, lambda: split(np.arange(3000)))


def test_explain_names_an_overlap():
    a, jitted = np.zeros(9), weld.jit(shift)
    assert jitted.explain(a, a.copy()).loops[0].is_parallel
    assert "overlaps" in jitted.explain(a[:-1], a[1:]).loops[0].reason
    assert not a.any()


def test_results_keep_their_identity():
    @weld.jit
    def pick(rows, array):
        new = [0]
        rows.reverse()
        return rows[0], array, new, new

    rows, array = [[1], [2]], np.zeros(2)
    last, (row, same, one, other) = rows[1], pick(rows, array)
    assert row is last is rows[0] and same is array and one is other


def test_keywords_and_defaults():
    @weld.jit
    def scale(x, /, by=2, *rest, plus=0):
        return x * by + plus + sum(rest)

    assert [scale(1), scale(1, plus=0.5), scale(1, by=3), scale(1, 1, 2, 3)] == [2, 2.5, 3, 6]
    with pytest.raises(TypeError):
        scale()
    with pytest.raises(TypeError):
        scale(1, 2, by=2)


def test_globals_and_closures_are_read_at_each_call(tmp_path):
    source = """
        K, SEEN = 2, []
        def g(x): return x + 1
        def f(x):
            SEEN.append(x)
            return g(x) * K + len(SEEN)"""
    plain, offset = load(source, tmp_path), 0
    jitted = weld.jit(lambda x: plain(x) + offset)
    assert jitted(1) == 5
    plain.__globals__.update(K=0.5, g=abs)
    offset = 10
    assert jitted(-4) == 14.0
    assert plain.__globals__["SEEN"] == [1, -4]
    plain.__globals__["len"] = sum
    assert jitted(0) == 7.0


def test_errors_carry_their_values(tmp_path):
    source = """
        class Negative(Exception): pass
        def f(d, key):
            assert key, "no key"
            if d[key] < 0: raise Negative(f"{key} is {d[key]}")"""
    plain = load(source, tmp_path)
    check = weld.jit(plain)
    for key, kind, args in [
        ("", AssertionError, ("no key",)),
        ("a", plain.__globals__["Negative"], ("a is -1",)),
        ("é", KeyError, ("é",)),
    ]:
        with pytest.raises(kind) as caught:
            check({"a": -1}, key)
        assert caught.value.args == args


@pytest.mark.parametrize(
    "expression",
    ["n * n", "n + n", "-n - n - n", "n << 2", "3 ** 50", "abs(-n - n)", "int(n * 4.0)"]
    + ["sum(n for _ in range(3000))", "math.factorial(21)", "int('9' * 20)", "len(range(-n, n))"],
)
def test_ints_never_wrap(expression, tmp_path, compile_everything):
    with pytest.raises(OverflowError):
        weld.jit(load(f"def f(n): return {expression}", tmp_path))(2**62)


@pytest.mark.parametrize(
    "line",
    ["print(xs)", "import os", "global g; g = 1", "xs.append('a')", "np.random.rand()"]
    + ["open('x')", "xs.nothing()", "b'x'", "1j", "np.sort(np.zeros(2))[[0]]"],
)
def test_refusals_show_the_line_before_anything_runs(line, tmp_path):
    jitted, xs = weld.jit(load(f"def f(xs):\n    xs[0] = 1\n    {line}\n", tmp_path)), [0]
    with pytest.raises(weld.UnsupportedError, match=r"\.py:6") as caught:
        jitted(xs)
    assert line in str(caught.value) and xs == [0]


@pytest.mark.parametrize(
    ("line", "advice"),
    [
        ("return [min, max]", "call it under an `if`"),
        ("return deque(xs, maxlen=2)", "`popleft` when it is full"),
        ("return math.lgamma(2.5)", "pass a table"),
        ("return np.zeros(xs)", "write the shape as"),
        ("return np.where(xs[0], 1, 2)", "write `x if condition else y`"),
        ("return str(xs[0]).format(1)", "use an f-string"),
        ("return '{x}'.format(1)", "use an f-string"),
        ("return '{!r}'.format(1)", "use `{x}`"),
        ("return f(*xs)", "write a loop"),
        ("return np.ones((2, 2)).sum(axis=0)", "write a loop"),
        ("return np.ones(2).flags", "use it outside"),
    ],
)
def test_a_refusal_says_what_to_write(line, advice, tmp_path):
    with pytest.raises(weld.UnsupportedError) as caught:
        weld.jit(load(f"def f(xs): {line}", tmp_path))([1, 2])
    assert line in str(caught.value) and advice in str(caught.value)


def test_an_assert_that_pytest_has_rewritten_is_compiled():
    @weld.jit
    def checked(n):
        assert n > 0 and math.isqrt(n) < 9, "out of range"
        return n

    assert checked(1) == 1
    with pytest.raises(AssertionError, match="out of range"):
        checked(0)


def test_an_empty_array_is_one_object():
    @weld.jit
    def arrays(n):
        first = np.zeros(n)
        return first, first, np.zeros(n)

    first, same, other = arrays(0)
    assert first is same and first is not other


def test_only_a_pass_over_containers_may_go_back_to_cpython():
    def invert(ids):
        return {number: name for name, number in ids.items()}

    def steps(ids, n):
        return sum(len(ids) for _ in range(n))

    ids = {f"item{k}": k for k in range(5000)}
    weld.configure(min_elements=None)
    jitted = weld.jit(invert)
    assert all(jitted(ids) == invert(ids) for _ in range(9))
    jitted, before = weld.jit(steps), weld.stats()["runs"]
    assert all(jitted(ids, 3) == steps(ids, 3) for _ in range(9))
    assert weld.stats()["runs"] - before == 9


def test_a_recursion_cannot_assign_what_it_does_not_capture(tmp_path):
    source = """
        def walk(n, visit): return walk(n - 1, visit) if n else visit()
        def f(n):
            seen = False
            def visit():
                nonlocal seen
                seen = True
            walk(n, visit)
            return seen"""
    with pytest.raises(weld.UnsupportedError, match="cannot assign `seen`"):
        weld.jit(load(source, tmp_path))(3)


@pytest.mark.parametrize(
    "lines",
    [
        "g = (x for x in xs); return sum(g), sum(g)",
        "z = zip(xs, xs); return [a for _ in xs for a, b in z]",
    ],
)
def test_an_iterator_that_may_be_spent_is_refused(lines, tmp_path):
    with pytest.raises(weld.UnsupportedError, match="used up"):
        weld.jit(load(f"def f(xs): {lines}", tmp_path))([1, 2])


@pytest.mark.parametrize(
    "expression",
    ["sorted([math.nan, 1.0])", "(-8.0) ** 0.5", "chr(0xD800)", "np.ones(3) + np.ones(1)"]
    + ["np.array([1, 0.5][:1])"],
)
def test_a_limit_that_is_met_in_a_run_is_a_run_error(expression, tmp_path):
    with pytest.raises(weld.RunError):
        weld.jit(load(f"def f(): return {expression}", tmp_path))()


def test_recursion_goes_as_deep_as_the_limit_allows(run_python):
    script = """
        import sys, weld
        sys.setrecursionlimit(10**6)
        def depth(n): return depth(n - 1) + 1 if n else 0
        print(weld.jit(depth)(300_000))"""
    assert run_python(textwrap.dedent(script)) == "300000\n"


@pytest.mark.parametrize("stack", [0, 1 << 18])
def test_a_recursion_beyond_the_stack_raises(stack, run_python):
    script = f"""
        import sys, threading, weld
        sys.setrecursionlimit(2**31 - 1)
        @weld.jit
        def depth(n): return depth(n + 1) + 1
        def call():
            try: depth(0)
            except RecursionError: print("raised")
        threading.stack_size({stack})
        threading.Thread(target=call).start()"""
    assert run_python(textwrap.dedent(script)) == "raised\n"


def test_a_function_without_source_is_refused():
    with pytest.raises(weld.UnsupportedError, match="define it in a file"):
        weld.jit(eval("lambda: 1"))()


def count_digits(n):
    counts = {}
    for i in range(n):
        for digit in str(i):
            counts[digit] = counts.get(digit, 0) + 1
    return counts


def test_threads_share_a_function(compile_everything):
    sizes = range(1000, 1032)
    with ThreadPoolExecutor(4) as pool:
        assert list(pool.map(weld.jit(count_digits), sizes)) == list(map(count_digits, sizes))


def test_a_forked_child_runs_in_parallel(run_python):
    script = """
        import os, signal, weld
        weld.configure(min_elements=0)
        total = weld.jit(lambda n: sum(i % 7 for i in range(n)))
        expected = total(9000)
        if (child := os.fork()) == 0:
            signal.alarm(30)
            os._exit(total(9000) != expected)
        print(os.waitpid(child, 0)[1])"""
    assert run_python(textwrap.dedent(script)) == "0\n"


@pytest.mark.parametrize(
    "line",
    [
        "while n: n = n % 5 + 1",
        "while True: pass",
        "return sum(i % 7 * 0.5 for i in range(n))",
        "return [sum(math.sin(j) for j in range(n)) for i in range(64)]",
        "return any(i % 7 == 9 for i in range(n))",
        "return 1 if n < 2 else f(min(n, 80) - 1) + f(min(n, 80) - 2)",
    ],
)
def test_ctrl_c_stops_it(line, run_python):
    script = f"""
        import math, os, signal, subprocess, weld
        @weld.jit
        def f(n):
            {line}
        f.explain(10**15)
        signal.alarm(10)
        signal.signal(signal.SIGINT, signal.default_int_handler)
        try:
            sender = subprocess.Popen(["/bin/sh", "-c", f"sleep 0.3; kill -INT {{os.getpid()}}"])
            f(10**15)
        except KeyboardInterrupt:
            print("stopped", sender.wait())"""
    assert run_python(textwrap.dedent(script)) == "stopped 0\n"


@pytest.mark.parametrize("least", [None, 0])
@pytest.mark.parametrize(
    "line",
    [
        "s += len([i] * 500)",
        "s = (s * 3 + len(str(i) * 900)) % 1009",
        "s += int((np.zeros(500) + i)[7])",
        "d[i % 9] = [i] * 500",
        "d[i] = [i] * 500; d.pop(i - 5, None)",
        "q.append(str(i) * 900); q.popleft()",
        "q[0] = str(i) * 900",
        "q[i % 1] = q[i % 1][:3] + str(i) * 900",
        "out[i] = (str(i) * 900)[:2] + 'x'",
        "t = [i] * 500; s = s // 2 + t[s % 500]",
        "s += deep(2, i)",
    ],
)
def test_garbage_is_collected(line, least, tmp_path):
    source = f"""
        def deep(n, i): return len([i] * 200) + (deep(n - 1, i) if n else 0)
        def f(n):
            s, d, q, out = 0, {{}}, deque(["a"]), [""] * n
            for i in range(n): {line}
            return s, d, q, out"""
    weld.configure(memory_limit=48 << 20, min_elements=least, threads=2)
    plain = load(source, tmp_path)
    assert weld.jit(plain)(30_000) == plain(30_000)


def test_text_grows_in_place(run_python):
    """Copying it in each round would move terabytes."""
    script = """
        import signal, weld
        @weld.jit
        def f(n):
            text = ""
            for _ in range(n): text += "xy"
            return len(text)
        signal.alarm(8)
        print(f(2_000_000))"""
    assert run_python(textwrap.dedent(script)) == "4000000\n"


def test_the_memory_limit_holds():
    weld.configure(memory_limit=1 << 20)
    with pytest.raises(MemoryError):
        weld.jit(lambda n: [[i] for i in range(n)])(10**6)
