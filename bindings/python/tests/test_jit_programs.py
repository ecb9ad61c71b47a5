"""Whole programs under `weld.jit`, against CPython."""

from collections import Counter, deque

import numpy as np
import pytest
from same_calls import assert_agrees, load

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
