"""Override the size constants of a KernelBench problem, before the constants that are derived from them."""

from __future__ import annotations

import ast
import re
from fnmatch import fnmatchcase

from .kind import Project

HOOK = "__regress_size__"
_RULE = re.compile(r"(.+?)(<?=)(.+)")


class Sizes:
    def __init__(self, project: Project) -> None:
        self._rules = [rule for rule in map(_RULE.fullmatch, project.sizes) if rule]
        self._used = project.used_sizes
        self.changed: dict[str, object] = {}

    def rewrite(self, tree: ast.Module, problem: ast.Module) -> ast.Module:
        """After each assignment to a constant that the problem's inputs depend on, pass it through `HOOK`."""
        wanted = _input_names(problem) if self._rules else set()
        body = []
        for statement in tree.body:
            body.append(statement)
            for name in sorted(_assigned(statement) & wanted):
                hook = ast.parse(f"{name} = {HOOK}({name!r}, {name})").body[0]
                body.append(ast.increment_lineno(hook, statement.lineno - 1))
        return ast.Module(body, [])

    def __call__(self, name: str, value: object) -> object:
        new = value
        for rule in self._rules:
            pattern, operator, size = rule[1], rule[2], ast.literal_eval(rule[3])
            if fnmatchcase(name, pattern) and (_is_size(new) or pattern == name):
                self._used.add(rule[0])
                new = size if operator == "=" else _capped(new, size)
        if new is not value and not (_is_size(value) and new == value):
            self.changed[name] = new
        return new


def _is_size(value: object) -> bool:
    return type(value) is int or (isinstance(value, (tuple, list)) and all(map(_is_size, value)))


def _capped(value: object, most: int) -> object:
    if isinstance(value, (tuple, list)):
        return type(value)(_capped(item, most) for item in value)
    return min(value, most) if type(value) is int else value


def _assigned(statement: ast.stmt) -> set[str]:
    if not isinstance(statement, (ast.Assign, ast.AnnAssign)) or statement.value is None:
        return set()
    targets = statement.targets if isinstance(statement, ast.Assign) else [statement.target]
    names = (node for target in targets for node in ast.walk(target) if isinstance(node, ast.Name))
    return {name.id for name in names if isinstance(name.ctx, ast.Store)}


def _input_names(problem: ast.Module) -> set[str]:
    """What `get_inputs` and `get_init_inputs` read, at any remove. A kernel's block size is not among them."""
    names = {"get_inputs", "get_init_inputs"}
    while True:
        defining = [
            statement
            for statement in problem.body
            if _assigned(statement) & names or (isinstance(statement, ast.FunctionDef) and statement.name in names)
        ]
        read = {node.id for statement in defining for node in ast.walk(statement) if isinstance(node, ast.Name)}
        if read <= names:
            return names
        names |= read
