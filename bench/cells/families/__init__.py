"""The cases, in a file for each family."""

from dataclasses import replace
from importlib import import_module
from pkgutil import iter_modules

from cells.case import Case

CASES: list[Case] = [
    replace(case, family=family.name)
    for family in iter_modules(__path__)
    for case in import_module(f"{__name__}.{family.name}").CASES
]
