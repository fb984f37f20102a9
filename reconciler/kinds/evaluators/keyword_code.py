"""Python that takes columns as keywords, as azure-ai-evaluation has it, and the `grade` that lets Foundry call it."""

import ast
import textwrap
from dataclasses import dataclass

from azeval.reconciler.kinds.evaluators import shipped

Function = ast.FunctionDef | ast.AsyncFunctionDef

_ADDED_BELOW = "\n\n# azeval added the rest, since Foundry calls `grade(sample, item)`.\n"


@dataclass(frozen=True)
class KeywordEvaluator:
    name: str
    function: Function  # itself, or its `__call__`
    initializer: Function | None = None
    is_class: bool = False

    @property
    def keywords(self) -> dict[str, bool]:
        """Whether each is required."""
        return parameters_of(self.function, is_method=self.is_class)

    @property
    def required_settings(self) -> list[str]:
        """What its class must be given, and nothing can give."""
        found = parameters_of(self.initializer, is_method=True) if self.initializer else {}
        return [name for name, required in found.items() if required]

    @property
    def added_code(self) -> str:
        """Its helpers are inside `grade`, so that they hide no name of the user's."""
        takes_rest = self.function.args.kwarg is not None
        call = f"return grade_by_keywords(_azeval_evaluator, {list(self.keywords)}, {takes_rest}, sample, item)\n"
        body = textwrap.indent(f"{shipped.joined('answers', 'keywords')}\n{call}", "    ")
        evaluator = f"{self.name}()" if self.is_class else self.name
        return f"{_ADDED_BELOW}_azeval_evaluator = {evaluator}\n\n\ndef grade(sample, item):\n{body}"


def without_added_code(published: str) -> str:
    return published.partition(_ADDED_BELOW)[0]


def keyword_evaluators(tree: ast.Module) -> list[KeywordEvaluator]:
    """The public classes and functions that could be the evaluator. Those that another one uses are its helpers."""
    defined = {node.name: node for node in tree.body if isinstance(node, Function | ast.ClassDef)}
    used = {
        inner.id
        for name, node in defined.items()
        if name != "main" and not name.startswith("test")
        for inner in ast.walk(node)
        if isinstance(inner, ast.Name) and inner.id != name
    }
    found = []
    for name, node in defined.items():
        if name in used or name.startswith("_"):
            continue
        if not isinstance(node, ast.ClassDef):
            found.append(KeywordEvaluator(name, node))
        elif call := (methods := _methods(node, tree)).get("__call__"):
            found.append(KeywordEvaluator(name, call, methods.get("__init__"), is_class=True))
    found = [each for each in found if (each.keywords or each.function.args.kwarg) and "item" not in each.keywords]
    return [each for each in found if each.is_class] or found


def parameters_of(function: Function, *, is_method: bool) -> dict[str, bool]:
    """Whether each is required, without `self`."""
    arguments = function.args
    positional = [*arguments.posonlyargs, *arguments.args]
    required = len(positional) - len(arguments.defaults)
    found = [(argument.arg, index < required) for index, argument in enumerate(positional)][1 if is_method else 0 :]
    by_keyword = zip(arguments.kwonlyargs, arguments.kw_defaults, strict=True)
    return dict(found) | {argument.arg: default is None for argument, default in by_keyword}


def _methods(node: ast.ClassDef, tree: ast.Module) -> dict[str, Function]:
    """Its own, and those of its base classes in the same file."""
    earlier = {each.name: each for each in tree.body if isinstance(each, ast.ClassDef) and each.lineno < node.lineno}
    methods: dict[str, Function] = {}
    for base in reversed(node.bases):
        if isinstance(base, ast.Name) and base.id in earlier:
            methods |= _methods(earlier[base.id], tree)
    return methods | {each.name: each for each in node.body if isinstance(each, Function)}
