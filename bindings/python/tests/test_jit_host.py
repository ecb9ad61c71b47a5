"""Jitted functions in their process: the stack, threads, forks, signals and memory."""

import textwrap
from concurrent.futures import ThreadPoolExecutor

import pytest
from same_calls import load

import weld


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
