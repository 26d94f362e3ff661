"""What every declaration promises: help, types for mypy, and one place to add an instruction."""

import ast
import graphlib
import inspect
from pathlib import Path

import pytest

from aicore_sim import asc

ROOT = Path(__file__).parents[2]


def public_items():
    for module in (asc, asc.reg, asc.adv):
        for name in getattr(module, "__all__", None) or dir(module):
            item = getattr(module, name)
            if name[0] != "_" and getattr(item, "__module__", "").startswith("aicore_sim") and callable(item):
                yield f"{module.__name__}.{name}", item


def test_help_says_what_each_public_name_does_and_takes():
    silent, vague = [], []
    for name, item in public_items():
        text = vars(item).get("__doc__") if isinstance(item, type) else item.__doc__
        if not text or text.startswith(("Form:", "Ascend C:", f"{item.__name__}(", "An enumeration")):
            silent.append(name)
        elif inspect.isfunction(item):
            kinds = [each.kind for each in inspect.signature(item).parameters.values()]
            if kinds[:1] == [inspect.Parameter.VAR_POSITIONAL] and "Form:" not in text and "``(" not in text:
                vague.append(name)
    assert (silent, vague) == ([], [])


def source_files():
    for folder, package in (("aicore_sim", ()), ("analysis", ("aicore_sim",)), ("programs", ("aicore_sim",))):
        for path in (ROOT / folder).rglob("*.py"):
            yield ".".join((*package, *path.relative_to(ROOT).with_suffix("").parts)).removesuffix(".__init__"), path


def test_no_files_import_each_other_in_a_circle():
    """Imports inside functions, and those for type checking alone, count too."""
    files = dict(source_files())
    graph = {module: set() for module in files}
    for module, path in files.items():
        for node in ast.walk(ast.parse(path.read_text(encoding="utf-8"))):
            if isinstance(node, ast.ImportFrom):
                names = (f"{node.module}.{each.name}" for each in node.names)
                graph[module] |= {name if name in files else node.module for name in names}
            elif isinstance(node, ast.Import):
                graph[module] |= {each.name for each in node.names}
    try:
        graphlib.TopologicalSorter({module: used - {module} for module, used in graph.items()}).prepare()
    except graphlib.CycleError as circle:
        pytest.fail(" <- ".join(circle.args[1]))
