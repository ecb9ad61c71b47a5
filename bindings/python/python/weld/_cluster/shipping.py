"""Sends values to executors. The user's functions go as source, which Weld needs there."""

from __future__ import annotations
import __future__

import ast
import builtins
import hashlib
import io
import linecache
import types
from typing import Any

from pyspark import cloudpickle

from weld import _source
from weld._fuse import FusedFunction, fuse
from weld._jit import JitFunction, jit
from weld._jit_host import global_names

Definition = ast.FunctionDef | ast.Lambda

_MODULE = {"__name__": "__shipped__", "__builtins__": builtins}


def dumps(value: Any) -> bytes:
    file = io.BytesIO()
    # With a later protocol, an array's pickle would depend on whether it is writable.
    _Pickler(file, protocol=4).dump(value)
    return file.getvalue()


def definition_of(function: types.FunctionType) -> Definition:
    """Its tree on its own lines, without defaults and annotations. Raises `LookupError`."""
    text, line = _source.text_of(function.__code__, function.__globals__)
    statement = ast.increment_lineno(ast.parse(text), line - 1).body[0]
    node = statement.value if isinstance(statement, ast.Expr) else statement
    assert isinstance(node, Definition)
    node.args.defaults, node.args.kw_defaults = [], [None] * len(node.args.kwonlyargs)
    return node


def variables_of(function: types.FunctionType) -> dict[str, Any]:
    """The globals that it names, and the contents of its cells."""
    code, module = function.__code__, function.__globals__
    variables = {name: module[name] for name in sorted(set(global_names(code))) if name in module}
    cells = zip(code.co_freevars, function.__closure__ or (), strict=True)
    return variables | {name: it.cell_contents for name, it in cells if it != types.CellType()}


def text_of(node: Definition) -> str:
    """Each statement stands on the line that it names, so that errors name the user's."""
    text = ast.unparse(node)
    if isinstance(node, ast.Lambda):
        return "\n" * (node.lineno - 1) + f"function = {text}\n"
    pairs = zip(ast.walk(ast.parse(text).body[0]), ast.walk(node), strict=False)
    wanted = {
        new.lineno: getattr(old, "lineno", 0) for new, old in pairs if isinstance(new, ast.stmt)
    }
    lines: list[str] = []
    for number, line in enumerate(text.split("\n"), 1):
        lines += [""] * (wanted.get(number, 0) - 1 - len(lines)) + [line]
    return "\n".join(lines) + "\n"


def define(text: str, file: str, variables: dict[str, Any] | None = None) -> types.FunctionType:
    """The one function of a text, which is kept as its source."""
    path = f"{hashlib.sha256(text.encode()).hexdigest()[:16]}/{file.lstrip('/')}"
    linecache.cache[path] = (len(text), None, text.splitlines(keepends=True), path)
    module = compile(text, path, "exec", __future__.annotations.compiler_flag, dont_inherit=True)
    [code] = (it for it in module.co_consts if isinstance(it, types.CodeType))
    return types.FunctionType(code, {**_MODULE, **(variables or {})})


def _complete(function: types.FunctionType, state: tuple[dict[str, Any], Any, Any]) -> None:
    variables, function.__defaults__, function.__kwdefaults__ = state
    function.__globals__.update(variables)


class _Pickler(cloudpickle.Pickler):  # type: ignore[misc]
    def reducer_override(self, value: Any) -> Any:
        if isinstance(value, JitFunction | FusedFunction):
            if _source.package_of(value.__wrapped__) != "weld":
                return jit if isinstance(value, JitFunction) else fuse, (value.__wrapped__,)
        elif type(value) is types.FunctionType and _source.is_users(value):
            if text := _standing_alone(value):
                state = variables_of(value), value.__defaults__, value.__kwdefaults__
                return define, (text, value.__code__.co_filename), state, None, None, _complete
        return super().reducer_override(value)


def _standing_alone(function: types.FunctionType) -> str | None:
    """Its text, if it means the same with its cells as globals and outside any class."""
    try:
        node = definition_of(function)
    except LookupError:
        return None
    cells = set(function.__code__.co_freevars)
    assigned = {name for it in ast.walk(node) if isinstance(it, ast.Nonlocal) for name in it.names}
    is_method = function.__qualname__.split(".")[-2:-1] not in ([], ["<locals>"])
    return None if is_method or cells & assigned else text_of(node)
