"""The built-in functions and methods of `weld.jit`, against CPython's.

A row holds expressions, separated by `;`, and the arguments to try them on. It is compiled once.
"""

import itertools
from collections import Counter, defaultdict, deque
from math import inf, nan

import numpy as np
import pytest
from same_calls import difference, load

import weld


def pairs(first, second=None):
    return list(itertools.product(first, first if second is None else second))


INTS = [0, 1, -1, 2, -7, 15, 25]
FLOATS = [0.0, -0.0, 0.5, 2.5, -1.5, 2.675, 1e16, 1e-7, 3.0, inf, -inf, nan]
TEXTS = ["", "a", " a b  c ", "a,b,,c", "naïve ΟΔΟΣ straße", "日本語\u2003x\n\r\ny\x85", "ǆ İ ﬁ😀"]
TEXTS += ["-12", " 1_0 ", "1e3", "٣²", "it's A-b", "inf", "0x1f", "ᾳᾼ ᾀ ᾷ ŉ"]
PARTS = ["", "a", ",", "ß", " b", "😀"]
LISTS = [[3, 1, 2, 1, 5], [], [4], [-1, 0, 7, 7]]
DICTS = [{"b": 2, "a": 1, "c": 2}, {}, {"z": 0}]
SETS = [{1, 2, 3}, set(), {2, 3}, {7}]
VECTORS = [np.array(it) for it in ([1.5, -2.0, 0.0], [2.0, nan, -0.0], [], [4.0, 5.0])]
MATRICES = [np.arange(6).reshape(2, 3), np.arange(9).reshape(3, 3), np.zeros((0, 3), int)]

ROWS = {
    "ints": (
        """a // b; a % b; divmod(a, b); a / b; a ** (b % 5); pow(a, 5, b); pow(a, -1, b); a << b;
        a >> b; ~a ^ b; round(a, -1); round(a); a.bit_length(); a.bit_count(); bool(a); bool();
        bin(a) + oct(a) + hex(b); chr(a); abs(a); min(a, b, 3); 2 ** b; a in range(b, 20, 3);
        list(range(a, 9, b))""",
        pairs(INTS),
    ),
    "math of ints": (
        """math.gcd(a, b); math.lcm(a, b); math.isqrt(a); math.factorial(a % 20); math.comb(a, b);
        math.perm(a, b % 9); math.prod([a, b]); math.floor(a); math.log(a); math.log2(a)""",
        pairs(INTS),
    ),
    "wide ints": (
        """math.isqrt(a); a / b; a == float(a); a < 2.0**63; math.floor(a); round(a, -1) % 7;
        pow(a, b, 1000000007); math.gcd(a, b); str(a); int(str(a)); a // b; a % -b""",
        pairs([2**53 + 1, 2**62 - 1, 3037000499**2 - 1, 2**63 - 30], [3, 2**53 + 3]),
    ),
    "floats": (
        """a // b; a % b; a / b; round(a); round(a, 2); round(a, -1); int(a); a.is_integer();
        min(a, b); max(a, b); str(a); f'{a:.2f}|{b:8.1f}|{a:07.1f}'; math.floor(a); math.ceil(a);
        math.trunc(a); math.isclose(a, b); math.fmod(a, b); math.pow(a, b); math.log(a, b);
        math.sqrt(a); math.exp(a); math.hypot(a, b); math.atan2(a, b); math.copysign(a, b);
        math.radians(a); math.degrees(a); math.sin(a); math.acos(a); abs(a) ** b;
        (math.isnan(a), math.isinf(a), math.isfinite(a))""",
        pairs(FLOATS),
    ),
    "rounded once": (
        """math.hypot(a, b); math.hypot(a, b, 0.3); math.dist((a, b, 1.0), (0.1, 0.2, 0.7));
        math.hypot(*[a, b, 2]); math.hypot(a); math.fsum([a, 0.1, b, -a]); math.fsum((a, b));
        math.fsum([]); math.modf(a); math.frexp(a)""",
        pairs([0.1 * n for n in range(1, 30)])
        + pairs([*FLOATS, 3e300, -4e300, 3e-300, 5e-324, 1 - 2**-53, 2.0**53, 1.0]),
    ),
    "the C library's": (
        """math.cbrt(a); math.exp(a); math.exp2(a); math.expm1(a); math.log(a); math.log2(a);
        math.log10(a); math.log1p(a); math.erf(a); math.erfc(a); math.sin(a); math.cos(a);
        math.tan(a); math.sinh(a); math.cosh(a); math.tanh(a); math.asin(a); math.acos(a);
        math.atan(a); math.asinh(a); math.acosh(a); math.atanh(a); math.atan2(a, b); a**b""",
        pairs([0.1 * n for n in range(1, 300)], [0.7]),
    ),
    "text": (
        """a.lower(); a.upper(); a.title(); a.capitalize(); a.swapcase(); a.split(); a[::-1];
        a.rsplit(None, 1); a.split(None, 1); a.splitlines(); a.splitlines(True); a.strip();
        (a.isalpha(), a.isdigit(), a.isdecimal(), a.isalnum(), a.isspace(), a.isascii());
        (a.islower(), a.isupper()); [(c.isalpha(), c.isspace(), c.upper()) for c in a]; a[b];
        a[b:]; a[:b:2]; a * b; a.zfill(b); a.ljust(b, 'é'); a.rjust(b); int(a); int(a, 16);
        float(a); ord(a); sorted(a); max(a); '-'.join(reversed(a)); f'{a:>9}{b:03d}{b:<4}'""",
        pairs(TEXTS, [-2, 0, 7]),
    ),
    "more text": (
        """a.center(b, 'é'); a.center(b + 1); a.casefold(); [c.isnumeric() for c in a];
        a.isnumeric(); '{} {{{:03d}}}'.format(a, b); '{1:>4}{0}{x:.1f}'.format(a, b, x=0.25)""",
        pairs([*TEXTS, "½三〇𠀁", "ıẞꭰᏸ"], [-2, 6, 7]),
    ),
    "searching text": (
        """a.find(b); a.rfind(b); a.find(b, 2, -1); a.find(b, 99); a.index(b); a.rindex(b);
        a.count(b); a.count(b, 1); b in a; a.startswith(b, 1); a.endswith((b, 'c')); a < b;
        a.removeprefix(b); a.removesuffix(b); a.split(b); a.rsplit(b, 1); a.partition(b);
        a.rpartition(b); a.lstrip(b); a.rstrip(b); a.replace(b, 'é'); a.replace(b, '', 2)""",
        pairs(TEXTS, PARTS),
    ),
    "reading lists": (
        """a[b]; a[b:]; a[::b]; a[b::-2]; a * b; a + [b]; a.count(b); a.index(b); b in a; sum(a);
        sum(a, 0.5); any(a); all(a); min(a); max(a, default=b); max(a, key=lambda x: x % 2);
        min(a, default=None); sorted(a, key=lambda x: x % 2, reverse=True); tuple(a); a < [3, b];
        next(x for x in a if x > b); next(iter(a), b); list(map(abs, a)); list(filter(None, a));
        list(enumerate(a, b)); list(zip(a, a[1:], strict=True)); list(itertools.pairwise(a));
        list(itertools.product(a, 'xy')); heapq.nlargest(b, a); heapq.nsmallest(b, a);
        bisect.bisect(sorted(a), b); bisect.bisect_left(sorted(a), b); [*a, b]""",
        pairs(LISTS, [-9, -1, 0, 1, 2]),
    ),
    "combining lists": (
        """list(itertools.product(a, 'xy', repeat=2)); list(itertools.product(a, repeat=b));
        list(itertools.product(*[a, a[1:]])); list(itertools.product(a, repeat=0));
        list(itertools.combinations(a, 3)); list(itertools.combinations(a, b));
        list(heapq.merge(a, sorted(a), range(b))); list(heapq.merge(*[a, a[::-1]], reverse=True));
        list(heapq.merge(a, [2, 4], key=lambda x: x % 2)); list(zip(*[a, a[b:]]));
        list(zip(*((x, b) for x in a))); math.gcd(*a); tuple(a) + (b,); (b,) + a""",
        pairs(LISTS, [-1, 0, 2, 4]),
    ),
    "changing lists": (
        """a.pop(); a.pop(b); a.insert(b, 9); a.remove(b); a.extend(a); a.extend(range(b));
        a.reverse(); a.sort(); a.clear(); a.copy(); heapq.heapify(a); heapq.heappush(a, b);
        heapq.heappop(a); heapq.heapreplace(a, b); heapq.heappushpop(a, b); bisect.insort(a, b);
        a.sort(key=lambda x: 6 // x)""",
        pairs(LISTS, [-9, -1, 0, 1, 9]),
    ),
    "floats in lists": (
        "max(a); min(a); b in a; a.count(b); sum(a)",
        pairs([[1.0, nan, 0.0, nan, -0.0], [0.0, -0.0], [3.0, 1.0]], [0.0]),
    ),
    "mixed numbers": (
        """sorted(a); max(a); sum(a); [x * 2 for x in a]; [str(x) for x in a]; Counter(a);
        {x: x for x in a}; [round(x) for x in a]; np.array(a, float)""",
        pairs([[1, 1.0, True, 2.5, 0, -0.0], [2, 1], [True, False]], [0]),
    ),
    "deques": (
        """a.popleft(); a.pop(); a.appendleft(b); a.extend([b]); a[b]; a + a; a * 2; a.copy();
        a.reverse(); a.remove(b); a == deque([4]); list(a); a.rotate(b); a.rotate(); a + [b];
        a.extendleft(a); a[b:]; a.sort()""",
        pairs([deque(it) for it in LISTS], [-1, 1, 8]),
    ),
    "dicts": (
        """a[b]; a.get(b); a.get(b, 0.5); a.pop(b); a.pop(b, None); a.setdefault(b, 7); a.popitem();
        a.update({b: 5}); a.update([(b, 5)]); a.clear(); a.copy(); dict(a); dict.fromkeys(a, 0);
        list(a.items()); max(a, key=a.get); sorted(a.items(), key=operator.itemgetter(1));
        b in a.keys(); 2 in a.values(); a == {'a': 1, 'b': 2, 'c': 2}; list(reversed(a));
        dict(zip(a.values(), a)); a | {b: 9}; a | defaultdict(int); a == defaultdict(int, a)""",
        pairs(DICTS, "aq"),
    ),
    "counters": (
        """a[b]; a.get(b); a.most_common(); a.most_common(2); a.total(); a.update(b); a.copy();
        a.update(a); Counter(b * 2); Counter(a); dict(a); a.pop(b)""",
        pairs([Counter("abracadabra"), Counter(), Counter(a=0)], "aq"),
    ),
    "two counters": (
        """a + b; a - b; a | b; a & b; a == b; a != b; a == dict(b); a | dict(b); a + dict(b);
        a.subtract(b); a.subtract('aq')""",
        pairs([Counter("abracadabra"), Counter(), Counter(a=0), Counter(q=2, a=-1, b=3)]),
    ),
    "defaultdicts": (
        "a[b]; a.get(b); b in a; a.copy(); a[b].append(1); a.pop(b); dict(a)",
        pairs([defaultdict(list, a=[1]), defaultdict(list)], "aq"),
    ),
    "sets": (
        """a | b; a & b; a - b; a ^ b; (a <= b, a < b, a >= b, a > b, a == b); a.isdisjoint(b);
        a.issubset(list(b)); a.union([9]); a.update(b); a.add(2); a.discard(2); a.remove(2);
        a.difference_update(b); a.intersection_update(b); a.clear(); frozenset(a) | b; a.copy();
        {frozenset(a): 1}.get(frozenset(b))""",
        pairs(SETS),
    ),
    "making arrays": (
        """np.zeros(a); np.ones((a, b), np.int8); np.full(a, b); np.full(a, 2.5, int); np.arange(a);
        np.arange(a, 9, b); np.arange(0, a, 0.3); np.linspace(0, b, a); np.eye(a, k=b);
        np.identity(a); np.array([[a, b], [b, 0.5]]); np.array(range(a + 2)); np.empty(a).shape;
        np.array([a > 0]); np.zeros([b, b]); np.full(2, a * 100, np.int8); np.array(range(0));
        np.ones(shape=[b]); np.full((b, 3), a, order='F'); np.linspace(-2, b, a, dtype=np.int8);
        np.array([a, 0.5])""",
        pairs([-1, 0, 1, 4], [0, 2]),
    ),
    "vectors": (
        """a + b; a * 2; a > 0; a.sum(); a.mean(); a.min(); a.argmax(); a.any(); a.all(); -a;
        np.dot(a, b); np.maximum(a, b); np.minimum(a, 0); np.floor(a); np.ceil(a); np.sign(a);
        np.square(a); np.isnan(a); np.isinf(a); np.isfinite(a); np.sqrt(a); np.abs(a); a[0] / 0;
        a.tolist(); a.astype(bool); a.fill(2); 0 in a; np.zeros_like(a); np.full_like(a, 3); sum(a);
        round(a[0], 1); a[0].item(); a[::-1]; a ** 2""",
        pairs(VECTORS),
    ),
    "choosing elements": (
        """np.where(a > 0, a, b); np.where(a > 0, 1, 0.5); np.where(a, True, False);
        np.clip(a, -1, 1.75); a.clip(max=b); np.clip(a[0], 1, None); np.linalg.norm(a);
        np.maximum(2**40, len(a) << 40)""",
        pairs(VECTORS),
    ),
    "matrices": (
        """a.T; a[b]; a[:, b]; a[b, b]; a.flatten(); a.ravel(); a.reshape(-1, b); a.T.copy();
        a.T.argmin(); a.tolist(); a // b; a.sum(); (a.shape, a.size, a.ndim); np.ones_like(a);
        np.asarray(a, float); a.transpose(); a.max(); a.T.ravel(); a.T.ravel().fill(b);
        a[:, :3].ravel().fill(b); a.reshape([b, -1]); np.linalg.norm(a); list(zip(*a))""",
        pairs(MATRICES, [-1, 0, 2]),
    ),
    "narrow numbers": (
        """a + b; a * a; a - 200; a + 300; a // b; -a; a ** 2; a / b; a << 4; abs(a); int(a) * 300;
        max(a, b); sum([a, a, a]); a == -1; math.floor(a); np.maximum(a, b); str(a); round(a)""",
        pairs([np.uint8(200), np.int8(-128)], [0, 3]),
    ),
}


def function_of(expressions, folder):
    """It evaluates the one expression that `which` names, in that place of a tuple."""
    fields = "".join(f"({it}) if which == {n} else None, " for n, it in enumerate(expressions))
    return load(f"def f(which, a, b):\n    return ({fields})\n", folder)


def differences(expressions, inputs, folder):
    plain = function_of(expressions, folder)
    jitted, found = weld.jit(plain), []
    try:
        for number, expression in enumerate(expressions):
            each = ((args, difference(plain, jitted, (number, *args))) for args in inputs)
            first = next((f"{expression} of {args}: {it}" for args, it in each if it), None)
            found += [first.replace("None, ", "")] if first else []
    except weld.UnsupportedError as error:
        if len(expressions) == 1:
            return [f"{expressions[0]}: {error}"]
        return [it for one in expressions for it in differences([one], inputs, folder)]
    return found


@pytest.mark.parametrize("row", ROWS)
def test_as_cpython(row, tmp_path):
    expressions, inputs = ROWS[row]
    found = differences([it.strip() for it in expressions.split(";")], inputs, tmp_path)
    assert not found, "\n".join(found)
