"""Checks an evaluator's Python against Foundry's rules, without running it."""

import ast
import symtable
import sys
import warnings
from collections.abc import Iterator
from contextlib import suppress
from dataclasses import dataclass
from functools import lru_cache

from azeval.reconciler.core.diagnostics import Diagnostics
from azeval.reconciler.core.wording import listed
from azeval.reconciler.kinds.evaluators.keyword_code import (
    Function,
    KeywordEvaluator,
    keyword_evaluators,
    without_added_code,
)
from azeval.reconciler.kinds.evaluators.texts import EvaluatorText

MOST_BYTES = 256 * 1024
# By the name that imports each.
PACKAGES = (
    *("deepdiff", "jsonschema", "nltk", "numpy", "pandas", "pydantic"),
    *("rapidfuzz", "rouge_score", "scipy", "sklearn", "sympy", "yaml"),
)
ANSWER_PLACES = 3  # where in its arguments `grade` may be given a target's answer
BY_KEYWORD = "Take the answer by keyword: `def check(*, response):` gets it wherever Foundry puts it."
_REFUSED_MODULES = ("socket", "sys")
_REFUSED_CALLS = ("__import__", "compile", "eval", "exec", "globals")
_NETWORK_MODULES = ("ftplib", "http.client", "smtplib", "urllib.request")
_RETURN_BOOL = ("all", "any", "bool", "endswith", "isdigit", "isinstance", "issubset", "startswith")
_SIGNATURE_FIX = "Define `def grade(sample, item):`, and return a number from 0 to 1."
_KEYWORD_FIX = "Define `def check(*, response):` or `def grade(sample, item):`, and return a number from 0 to 1."
_NEVER_TRUE = ("__name__ == '__main__'", "TYPE_CHECKING", "typing.TYPE_CHECKING")
_UNPARSABLE = (SyntaxError, ValueError, RecursionError, MemoryError)


@dataclass(frozen=True)
class ColumnRead:
    column: str
    line: int
    required: bool  # read as `item["x"]`, and nowhere tested for


@dataclass(frozen=True)
class CodeReads:
    """What code takes from a row, as far as its text shows."""

    columns: list[ColumnRead]
    by_keyword: bool = False  # then `response` and `tool_calls` are the target's, where there is one
    answer_places: int = 0  # in how many of the `ANSWER_PLACES` it looks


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
        _check_keyword_evaluator(keyword_evaluators(tree), code, diagnostics)
    _check_refused_names(tree, code, diagnostics)
    for node in _nodes_that_must_work(tree):
        if isinstance(node, ast.ImportFrom) and node.level:
            message = "A relative import cannot work, since only this code is published."
            code.refuse(diagnostics, node.lineno, message, "Copy what it needs into this code.")
        for module, line in _imports(node):
            _check_import(module, line, code, diagnostics)


def published_code(code: str) -> str:
    """What a source file publishes: itself, and a `grade` if it has none."""
    evaluator = _keyword_evaluator(code)
    return code + evaluator.added_code if evaluator else code


def code_reads(code: str) -> CodeReads:
    if evaluator := _keyword_evaluator(without_added_code(code)):
        function, rest = evaluator.function, evaluator.function.args.kwarg
        named = [ColumnRead(name, function.lineno, required) for name, required in evaluator.keywords.items()]
        return CodeReads(named + (_first_reads(function, rest.arg) if rest else []), by_keyword=True)
    tree, _ = _parsed_if_valid(code)
    if (grade := _grade_function(tree)) is None or len(parameters := _parameters(grade)) < 2:
        return CodeReads([])
    # A helper may do the looking, so the whole file counts.
    texts = {node.value for node in ast.walk(tree) if isinstance(node, ast.Constant) and isinstance(node.value, str)}
    loaded = {node.id for node in ast.walk(grade) if isinstance(node, ast.Name) and isinstance(node.ctx, ast.Load)}
    assigned = {node.id for node in ast.walk(grade) if isinstance(node, ast.Name) and isinstance(node.ctx, ast.Store)}
    places = ("sample" in texts, any(text.startswith("sample.") for text in texts), parameters[0] in loaded - assigned)
    return CodeReads(_first_reads(grade, parameters[1]), answer_places=sum(places))


def _first_reads(function: Function, variable: str) -> list[ColumnRead]:
    """The keys that the function itself reads from the variable, each at its first line."""
    reads = sorted(_reads(function, variable), key=lambda read: read.line)
    optional = {read.column for read in reads if not read.required}
    first = {read.column: read.line for read in reversed(reads)}
    return [ColumnRead(column, line, column not in optional) for column, line in first.items()]


def _keyword_evaluator(code: str) -> KeywordEvaluator | None:
    tree, names = _parsed_if_valid(code)
    found = [] if "grade" in names else keyword_evaluators(tree)
    return found[0] if len(found) == 1 else None


def _parsed_if_valid(code: str) -> tuple[ast.Module, frozenset[str]]:
    """`check_code` reports code that is not."""
    with suppress(*_UNPARSABLE):
        if len(code) < MOST_BYTES:
            return _parse(code)
    return _parse("")


@lru_cache(maxsize=64)
def _parse(code: str) -> tuple[ast.Module, frozenset[str]]:
    """The tree, and the names that the module defines."""
    with warnings.catch_warnings(action="ignore"):
        compile(code, "code", "exec", dont_inherit=True)  # finds more than the parser, such as a stray `return`
        symbols = symtable.symtable(code, "code", "exec").get_symbols()
        defined = frozenset(symbol.get_name() for symbol in symbols if symbol.is_assigned() or symbol.is_imported())
        return ast.parse(code), defined


def _grade_function(tree: ast.Module) -> Function | None:
    functions = (node for node in reversed(tree.body) if isinstance(node, Function))
    return next((function for function in functions if function.name == "grade"), None)


def _parameters(function: Function) -> list[str]:
    return [argument.arg for argument in (*function.args.posonlyargs, *function.args.args)]


def _check_keyword_evaluator(found: list[KeywordEvaluator], code: EvaluatorText, diagnostics: Diagnostics) -> None:
    if not found:
        code.refuse(diagnostics, None, "The code has no top-level `grade`, and no other evaluator.", _KEYWORD_FIX)
    elif code.form != "source":
        fix = f"Name its file as the evaluator's `source`, and azeval adds one that calls `{found[0].name}`."
        code.refuse(diagnostics, None, "The code has no top-level `grade`.", fix)
    elif len(found) > 1:
        message = f"The evaluator could be {listed([each.name for each in found], 'or')}."
        fix = "Give each evaluator a file of its own, and start the names of helpers with `_`."
        code.refuse(diagnostics, found[1].function.lineno, message, fix)
    elif found[0].initializer and (settings := found[0].required_settings):
        message = f"`{found[0].name}` needs {listed(settings)}, and Foundry gives code no settings and no model."
        fix = "Give each a default. If it asks a model, make its prompt the `source`."
        code.refuse(diagnostics, found[0].initializer.lineno, message, fix)


def _check_grade(function: Function, code: EvaluatorText, diagnostics: Diagnostics) -> None:
    if function.decorator_list:  # a decorator can give it any signature
        return
    arguments, names = function.args, _parameters(function)
    takes_two = len(names) - len(arguments.defaults) <= 2 and (len(names) >= 2 or arguments.vararg)
    if isinstance(function, ast.AsyncFunctionDef):
        code.warn(diagnostics, function.lineno, "Foundry is not known to await `grade`.", "Remove `async`.")
    if "response" in names or None in arguments.kw_defaults:
        fix = "Give it any other name, and it gets the columns that it names."
        code.refuse(diagnostics, function.lineno, "Foundry calls `grade` with `sample` and `item`, not columns.", fix)
        return
    if not takes_two:
        code.refuse(diagnostics, function.lineno, "`grade` must take two arguments.", _SIGNATURE_FIX)
    elif names[:2] == ["item", "sample"]:
        code.refuse(diagnostics, function.lineno, "`grade` gets `sample` first, and then `item`.", "Swap them.")
    elif names and not _reads_sample_from_row(function, names[1:2]):
        for read in sorted(_reads(function, names[0]), key=lambda read: read.line)[:1]:
            message = f"Foundry may pass an empty `{names[0]}`, with no `{read.column}`."
            code.warn(diagnostics, read.line, message, BY_KEYWORD)
    for statement in _returns(function):
        if what := _not_a_number(statement.value):
            fix = "Wrap it in `float(...)`." if what == "a bool" else "Return a number from 0 to 1."
            code.error(diagnostics, statement.lineno, f"`grade` returns {what}, and Foundry takes only a number.", fix)


def _returns(function: Function) -> Iterator[ast.Return]:
    """Its `return` statements, without those of the functions inside it."""
    pending: list[ast.AST] = [*function.body]
    while pending:
        if isinstance(node := pending.pop(), ast.Return):
            yield node
        elif not isinstance(node, Function | ast.expr):
            pending += ast.iter_child_nodes(node)


def _not_a_number(value: ast.expr | None) -> str | None:
    """What it is, where its form alone shows that it is no number."""
    match value:
        case ast.Compare() | ast.UnaryOp(op=ast.Not()) | ast.Constant(value=bool()):
            return "a bool"
        case ast.Call(func=ast.Name(id=name) | ast.Attribute(attr=name)) if name in _RETURN_BOOL:
            return "a bool"
        case ast.BoolOp():
            return _not_a_number(value.values[-1])
        case ast.IfExp():
            return _not_a_number(value.body) or _not_a_number(value.orelse)
        case None | ast.Constant(value=None):
            return "None"
        case ast.Constant(value=str()) | ast.JoinedStr():
            return "text"
        case ast.Dict() | ast.List() | ast.Tuple():
            return f"a {type(value).__name__.lower()}"
    return None


def _check_refused_names(tree: ast.Module, code: EvaluatorText, diagnostics: Diagnostics) -> None:
    """Foundry looks at the text before it runs any, so even a line that never runs fails the run."""
    for node in ast.walk(tree):
        match node:
            case ast.Call(func=ast.Name(id=name) | ast.Attribute(attr=name)) if name in _REFUSED_CALLS:
                fix = "Pass the pattern itself to `re.search` or `re.findall`." if name == "compile" else "Remove it."
                code.error(diagnostics, node.lineno, f"Foundry refuses code that calls anything named `{name}`.", fix)
        for module, line in _imports(node):
            if (package := module.partition(".")[0]) in _REFUSED_MODULES:
                code.error(diagnostics, line, f"Foundry refuses code that imports `{package}`.", "Remove the import.")


def _imports(node: ast.AST) -> list[tuple[str, int]]:
    """Each module that the statement imports, with its line."""
    match node:
        case ast.Import():
            return [(alias.name, node.lineno) for alias in node.names]
        case ast.ImportFrom(level=0, module=str(module)):
            return [(f"{module}.{node.names[0].name}", node.lineno)]
    return []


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
    """Every node, except what never runs on Foundry, or is allowed to fail to import."""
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
    """Warns of a package that is not listed. It is no error, since the listed ones bring others with them."""
    package = module.partition(".")[0]
    if any(f"{module}.".startswith(f"{name}.") for name in _NETWORK_MODULES):
        code.warn(diagnostics, line, "Code has no network on Foundry.", "Put what it would fetch in the rows.")
    elif package not in sys.stdlib_module_names and package not in PACKAGES:
        message = f"Foundry is not known to have `{package}`, and no other file is published with this code."
        code.warn(diagnostics, line, message, f"Use only the standard library and {', '.join(PACKAGES)}.")
