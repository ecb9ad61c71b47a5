"""The seeded random programs give the same on lazy arrays as on plain ones."""

import warnings

import numpy as np
import random_programs
from test_random_programs import SEEDS, assert_same

import weld


def outcome(function, arguments):
    with warnings.catch_warnings():
        warnings.simplefilter("ignore", RuntimeWarning)
        return [weld.evaluate(value) for value in (*function(*arguments), *arguments)]


def check(seed, program):
    names = {"np": np}
    exec(program.source, names)
    # Lazy arrays that are made apart share nothing.
    plain = [np.array(argument) for argument in random_programs.arguments(seed)]
    lazy = [weld.array(argument) for argument in plain]
    got, want = outcome(names["program"], lazy), outcome(names["program"], plain)
    for ours, theirs, scale in zip(got, want, program.scales + [None] * len(plain), strict=True):
        assert_same(ours, theirs[()], scale)


def test_random_programs_agree_with_numpy():
    for seed in SEEDS:
        weld.configure(min_elements=0 if seed % 4 else None)
        program = random_programs.program(seed)
        try:
            # A lazy array raises only for what is read.
            if not program.raises:
                check(seed, program)
        except Exception as error:
            error.add_note(f"seed {seed}\n{program.source}")
            raise
