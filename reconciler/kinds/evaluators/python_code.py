"""Checks an evaluator's Python against Foundry's rules, without running it."""

import ast
import symtable
import sys
import warnings
from collections.abc import Iterator
from dataclasses import dataclass
from functools import lru_cache

from azeval.reconciler.core.diagnostics import Diagnostics
from azeval.reconciler.kinds.evaluators.texts import EvaluatorText

MOST_BYTES = 256 * 1024
# By the name that imports each.
PACKAGES = (
    *("deepdiff", "jsonschema", "nltk", "numpy", "pandas", "pydantic"),
    *("rapidfuzz", "rouge_score", "scipy", "sklearn", "sympy", "yaml"),
)
_NETWORK_MODULES = ("ftplib", "http.client", "smtplib", "socket", "urllib.request")
_SIGNATURE_FIX = "Define `def grade(sample, item):`, and return a number from 0 to 1."
_NEVER_TRUE = ("__name__ == '__main__'", "TYPE_CHECKING", "typing.TYPE_CHECKING")
_UNPARSABLE = (SyntaxError, ValueError, RecursionError, MemoryError)


@dataclass(frozen=True)
class ColumnRead:
    column: str
    line: int
    required: bool  # read as `item["x"]`, and nowhere tested for


def check_code(code: EvaluatorText, diagnostics: Diagnostics) -> None:
    if (size := len(code.text.encode(errors="replace"))) >= MOST_BYTES:
        message = f"The code is {size // 1024:,} KB, and Foundry takes less than {MOST_BYTES // 1024} KB."
        code.refuse(diagnostics, None, message, "Move its data into columns of the rows.")
        return
    try:
        tree, names = _parse(code.text)
    except _UNPARSABLE as error:
        problem = error.msg if isinstance(error, SyntaxError) else str(error) or "it is nested too deeply"
        line = error.lineno if isinstance(error, SyntaxError) else None
        code.refuse(diagnostics, line, f"Not valid Python: {problem}.", "Fix it, or every row will error.")
        return
    if function := _grade_function(tree):
        _check_grade(function, code, diagnostics)
    elif "grade" not in names:
        code.refuse(diagnostics, None, "The code has no top-level `grade`.", _SIGNATURE_FIX)
    for node in _nodes_that_must_work(tree):
        match node:
            case ast.Import():
                for alias in node.names:
                    _check_import(alias.name, node.lineno, code, diagnostics)
            case ast.ImportFrom(level=0, module=str(module)):
                _check_import(f"{module}.{node.names[0].name}", node.lineno, code, diagnostics)
            case ast.ImportFrom():
                message = "A relative import cannot work, since only this code is published."
                code.refuse(diagnostics, node.lineno, message, "Copy what it needs into this code.")
            case ast.Call(func=ast.Name(id="globals")):
                code.warn(diagnostics, node.lineno, "Foundry refuses code that calls `globals()`.", "Use a dict.")


def column_reads(code: str) -> list[ColumnRead]:
    """The keys that `grade` itself reads from the row, each at its first line."""
    try:
        function = _grade_function(_parse(code)[0]) if len(code) < MOST_BYTES else None
    except _UNPARSABLE:
        return []
    if function is None or len(parameters := _parameters(function)) < 2:
        return []
    reads = sorted(_reads(function, parameters[1]), key=lambda read: read.line)
    optional = {read.column for read in reads if not read.required}
    first = {read.column: read.line for read in reversed(reads)}
    return [ColumnRead(column, line, column not in optional) for column, line in first.items()]


@lru_cache(maxsize=64)
def _parse(code: str) -> tuple[ast.Module, frozenset[str]]:
    """The tree, and the names that the module defines."""
    with warnings.catch_warnings(action="ignore"):
        compile(code, "code", "exec", dont_inherit=True)  # finds more than the parser, such as a stray `return`
        symbols = symtable.symtable(code, "code", "exec").get_symbols()
        defined = frozenset(symbol.get_name() for symbol in symbols if symbol.is_assigned() or symbol.is_imported())
        return ast.parse(code), defined


def _grade_function(tree: ast.Module) -> ast.FunctionDef | ast.AsyncFunctionDef | None:
    functions = (node for node in reversed(tree.body) if isinstance(node, ast.FunctionDef | ast.AsyncFunctionDef))
    return next((function for function in functions if function.name == "grade"), None)


def _parameters(function: ast.FunctionDef | ast.AsyncFunctionDef) -> list[str]:
    return [argument.arg for argument in (*function.args.posonlyargs, *function.args.args)]


def _check_grade(
    function: ast.FunctionDef | ast.AsyncFunctionDef, code: EvaluatorText, diagnostics: Diagnostics
) -> None:
    if function.decorator_list:  # a decorator can give it any signature
        return
    arguments, names = function.args, _parameters(function)
    takes_two = len(names) - len(arguments.defaults) <= 2 and (len(names) >= 2 or arguments.vararg)
    if isinstance(function, ast.AsyncFunctionDef):
        code.warn(diagnostics, function.lineno, "Foundry is not known to await `grade`.", "Remove `async`.")
    if not takes_two or None in arguments.kw_defaults:
        code.refuse(diagnostics, function.lineno, "`grade` must take two arguments.", _SIGNATURE_FIX)
    elif names[:2] == ["item", "sample"]:
        code.warn(diagnostics, function.lineno, "`grade` gets `sample` first, and then `item`.", "Swap them.")
    elif names and not _reads_sample_from_row(function, names[1:2]):
        for read in sorted(_reads(function, names[0]), key=lambda read: read.line)[:1]:
            message = f"Foundry passes an empty `{names[0]}`, so it has no `{read.column}`."
            fix = 'Read a target\'s response as `item["sample"]["output_text"]`, and a column as `item["NAME"]`.'
            code.warn(diagnostics, read.line, message, fix)


def _reads_sample_from_row(function: ast.AST, row_names: list[str]) -> bool:
    """Such code looks in both places, or fills `sample` itself."""
    return any(read.column == "sample" for name in row_names for read in _reads(function, name))


def _reads(function: ast.AST, variable: str) -> Iterator[ColumnRead]:
    for node in ast.walk(function):
        match node:
            case ast.Subscript(value=ast.Name(id=name), slice=ast.Constant(value=str(key))) if name == variable:
                yield ColumnRead(key, node.lineno, required=isinstance(node.ctx, ast.Load))
            case ast.Call(
                func=ast.Attribute(value=ast.Name(id=name), attr="get"), args=[ast.Constant(value=str(key)), *_]
            ) if name == variable:
                yield ColumnRead(key, node.lineno, required=False)
            case ast.Compare(left=ast.Constant(value=str(key)), comparators=[ast.Name(id=name)]) if name == variable:
                yield ColumnRead(key, node.lineno, required=False)


def _nodes_that_must_work(tree: ast.Module) -> Iterator[ast.AST]:
    """Without what never runs on Foundry, or is allowed to fail to import."""
    pending: list[ast.AST] = [tree]
    while pending:
        yield (node := pending.pop())
        if isinstance(node, ast.If) and _is_never_true(node.test):
            pending += node.orelse
        elif isinstance(node, ast.Try) and any(map(_catches_import_error, node.handlers)):
            pending += [*node.handlers, *node.finalbody]
        else:
            pending += ast.iter_child_nodes(node)


def _is_never_true(test: ast.expr) -> bool:
    is_small = sum(1 for _ in ast.walk(test)) < 10  # `unparse` recurses
    return is_small and ast.unparse(test) in _NEVER_TRUE


def _catches_import_error(handler: ast.ExceptHandler) -> bool:
    caught = {node.id for node in ast.walk(handler.type) if isinstance(node, ast.Name)} if handler.type else set()
    return bool(caught & {"ImportError", "ModuleNotFoundError"})


def _check_import(module: str, line: int, code: EvaluatorText, diagnostics: Diagnostics) -> None:
    """Only warns: the listed packages bring others with them."""
    package = module.partition(".")[0]
    if any(f"{module}.".startswith(f"{name}.") for name in _NETWORK_MODULES):
        code.warn(diagnostics, line, "Code has no network on Foundry.", "Put what it would fetch in the rows.")
    elif package not in sys.stdlib_module_names and package not in PACKAGES:
        message = f"Foundry is not known to have `{package}`, and no other file is published with this code."
        code.warn(diagnostics, line, message, f"Use only the standard library and {', '.join(PACKAGES)}.")
