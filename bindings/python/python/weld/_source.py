"""Finds the source of a function, for `jit` as text and for `fuse` in a rewritten form.

Source counts only if it compiles to the code that is running. The function is compiled alone,
inside stand-ins for the scopes around it, since compiling its whole file would be slow.
"""

import __future__

import ast
import contextlib
import copy
import functools
import gc
import linecache
import sys
import sysconfig
import types
import warnings
from collections import namedtuple
from collections.abc import Iterator
from typing import Any

from weld import _rewrite
from weld._errors import NotFusedWarning

PLAIN_DESCRIPTORS = frozenset(
    {
        classmethod,
        staticmethod,
        types.FunctionType,
        types.MemberDescriptorType,
        types.MethodDescriptorType,
        type(namedtuple("Row", "field").field),  # type: ignore[attr-defined]
    }
)
DICT_VIEWS = frozenset({type({}.keys()), type({}.values()), type({}.items())})

# The top-level names of the modules that have a fused function.
fusing_packages: set[str] = set()

# The flags of generators, coroutines and asynchronous generators.
SUSPENDS = 0x20 | 0x80 | 0x200
_IS_NESTED = 0x10
_SCOPES = (ast.FunctionDef, ast.AsyncFunctionDef, ast.ClassDef, ast.Lambda)


def package_of(function: Any) -> str:
    return str(getattr(function, "__globals__", {}).get("__name__")).partition(".")[0]


def name_leading_to(wrapper: Any) -> str | None:
    """The qualified name of a decorated function, if its module has it under that."""
    found: Any = sys.modules.get(wrapper.__module__)
    name: str = getattr(wrapper, "__qualname__", "")
    for part in name.split("."):
        found = getattr(found, part, None)
    return name if found is wrapper else None


def call_method(cls: type) -> types.FunctionType | None:
    """What calling an instance runs, if that is written in Python."""
    for base in cls.__mro__:
        if "__call__" in vars(base):
            method = vars(base)["__call__"]
            return method if type(method) is types.FunctionType else None
    return None


def rewritten_code(function: types.FunctionType, is_fused: bool) -> types.CodeType | None:
    """The code to run in a function's place, unless it is a library's or cannot be rewritten."""
    code = function.__code__
    if not is_fused and not is_users(function):
        return None
    if code.co_flags & SUSPENDS:
        reason = "it is a generator or a coroutine"
    else:
        try:
            return _rewritten(code, function.__globals__)
        except LookupError as error:
            reason = str(error)
    if is_fused:
        message = f"{code.co_qualname} runs as it is, without Weld: {reason}"
        warnings.warn_explicit(message, NotFusedWarning, code.co_filename, code.co_firstlineno)
    return None


def text_of(code: types.CodeType, module: dict[str, Any]) -> tuple[str, int]:
    """The source from its keyword on, and the line of that. A lambda gets parentheses.

    Raises `LookupError` with the reason if there is no true source.
    """
    with _compiling():
        lines, node, _ = _definition(code, module)
    # Columns count bytes.
    own = [line.encode() for line in lines[node.lineno - 1 : node.end_lineno]]
    own[-1] = own[-1][: node.end_col_offset]
    text = b"".join(own)[node.col_offset :].decode()
    return f"({text})" if isinstance(node, ast.Lambda) else text, node.lineno


@contextlib.contextmanager
def _compiling() -> Iterator[None]:
    """Source that does not compile is as good as none."""
    with warnings.catch_warnings(), _without_collections():
        # The compiler has warned about this source before.
        warnings.simplefilter("ignore")
        try:
            yield
        except (RecursionError, SyntaxError) as error:
            raise LookupError(str(error)) from None


@contextlib.contextmanager
def _without_collections() -> Iterator[None]:
    """The many nodes of a tree could set off a full collection, which outlasts the rest."""
    was_enabled = gc.isenabled()
    gc.disable()
    try:
        yield
    finally:
        if was_enabled:
            gc.collect(0)
            gc.enable()


def is_users(function: types.FunctionType) -> bool:
    package, path = package_of(function), function.__code__.co_filename
    if package == "weld" or is_standard(function):
        return False
    return package in fusing_packages or not _is_installed(path)


def is_users_module(module: types.ModuleType) -> bool:
    package, path = module.__name__.partition(".")[0], str(getattr(module, "__file__", ""))
    if package == "weld" or package in sys.stdlib_module_names:
        return False
    return package in fusing_packages or not _is_installed(path)


def _is_installed(path: str) -> bool:
    return "site-packages" in path or "dist-packages" in path


def is_standard(function: types.FunctionType) -> bool:
    if package_of(function) not in sys.stdlib_module_names:
        return False
    return function.__code__.co_filename.startswith(("<", sysconfig.get_path("stdlib")))


def _rewritten(code: types.CodeType, module: dict[str, Any]) -> types.CodeType:
    with _compiling():
        _, node, imported = _definition(code, module)
        new = _compiled(_rewrite.function(node, _class_around(code)), code, imported)
        return _rewrite.with_dispatchers(new)


def _definition(
    code: types.CodeType, module: dict[str, Any]
) -> tuple[list[str], _rewrite.Function, list[str]]:
    """The file's lines, the node that compiles to `code`, and the imports with which it does."""
    lines = linecache.getlines(code.co_filename, module)
    if not lines:
        raise LookupError("its source cannot be found")
    definitions, imported = _parsed("".join(lines))
    for node in definitions.get((code.co_name, code.co_firstlineno), []):
        # Calls through a module's name compile differently, but a notebook's imports do not count.
        for names in (imported, []):
            if _compiled(node, code, names, _has_pytest_asserts(code)) == code:
                return lines, node, names
    raise LookupError("its source is not that of the code that is running")


@functools.lru_cache(maxsize=8)
def _parsed(text: str) -> tuple[dict[tuple[str, int], list[_rewrite.Function]], list[str]]:
    """The functions by name and first line, and the names that the module's own scope imports."""
    definitions: dict[tuple[str, int], list[_rewrite.Function]] = {}
    imported = []
    # A notebook's cell may await at its top level.
    flags = ast.PyCF_ONLY_AST | ast.PyCF_ALLOW_TOP_LEVEL_AWAIT
    pending = [(compile(text, "<source>", "exec", flags, dont_inherit=True), True)]
    has_lambdas = "lambda" in text
    while pending:
        node, is_top = pending.pop()
        if isinstance(node, ast.FunctionDef):
            line = min([node.lineno, *(part.lineno for part in node.decorator_list)])
            definitions.setdefault((node.name, line), []).append(node)
        elif isinstance(node, ast.Lambda):
            definitions.setdefault(("<lambda>", node.lineno), []).append(node)
        elif isinstance(node, ast.Import | ast.ImportFrom) and is_top:
            imported += [(alias.asname or alias.name).partition(".")[0] for alias in node.names]
        is_top = is_top and not isinstance(node, _SCOPES)
        children: Iterator[ast.AST] = ast.iter_child_nodes(node)
        pending += [(c, is_top) for c in children if has_lambdas or not isinstance(c, ast.expr)]
    return definitions, [name for name in imported if name != "*"]


def _scopes_around(code: types.CodeType) -> Iterator[tuple[str, bool]]:
    """Each name, from the inside out, and whether it is a function's."""
    parts = code.co_qualname.split(".")
    for name, following in reversed(list(zip(parts, parts[1:], strict=False))):
        if name != "<locals>":
            yield name, following == "<locals>" or name.startswith("<")


def _class_around(code: types.CodeType) -> str:
    return next((name for name, is_function in _scopes_around(code) if not is_function), "")


def _has_pytest_asserts(code: types.CodeType) -> bool:
    inner = (each for each in code.co_consts if isinstance(each, types.CodeType))
    return "@pytest_ar" in code.co_names or any(map(_has_pytest_asserts, inner))


def _compiled(
    node: _rewrite.Function, code: types.CodeType, imported: list[str], as_pytest: bool = False
) -> types.CodeType:
    """The code of `node` itself, within scopes like those around `code`."""
    statement: ast.stmt = ast.Expr(node) if isinstance(node, ast.Lambda) else node
    variables = ", ".join(name for name in code.co_freevars if name != "__class__")
    scopes = list(_scopes_around(code))
    for name, is_function in scopes:
        scope: Any = ast.parse(f"def f({variables}): 0" if is_function else "class C: 0").body[0]
        scope.name, scope.body = name, [ast.copy_location(statement, node)]
        statement = scope
    is_hidden = bool(code.co_flags & _IS_NESTED) and not any(kind for _, kind in scopes)
    if is_hidden:
        # A name does not show the scope of a class's type parameters, or that of a comprehension.
        scope = ast.parse(f"def f({variables}): global {getattr(statement, 'name', 'f')}").body[0]
        scope.body.append(ast.copy_location(statement, node))
        statement = scope
    module = ast.parse("\n".join(f"import {name}" for name in imported))
    module.body.append(ast.copy_location(statement, node))
    if as_pytest:
        module = copy.deepcopy(module)
        sys.modules["_pytest.assertion.rewrite"].rewrite_asserts(module, b"")
    flags = code.co_flags & __future__.annotations.compiler_flag
    compiled: types.CodeType = compile(module, code.co_filename, "exec", flags, dont_inherit=True)
    depth = len(scopes) + is_hidden + 1 + bool(getattr(node, "type_params", None))
    for _ in range(depth):
        # The lambdas among its defaults and decorators come before it.
        compiled = [inner for inner in compiled.co_consts if type(inner) is type(code)][-1]
    return compiled.replace(co_qualname=code.co_qualname)
