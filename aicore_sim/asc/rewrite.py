"""Recompile a `@jit` function so that its arithmetic follows the rules in `arithmetic`.

The operators are replaced in the function's own source, not overloaded on the numbers: a number
that leaves the function, into an API call or a plain helper, is then an ordinary `int` or `float`.
Line numbers are kept, so findings and tracebacks point at the user's text.
"""

import __future__

import ast
import copy
import functools
import inspect
import linecache
import tokenize
from types import CellType, CodeType, FunctionType

from aicore_sim.asc import arithmetic

_PREFIX = "_asc_"

# Calls whose result only the running core knows.
_RUN_TIME_CALLS = frozenset(
    {
        "gather_mask",
        "get_block_idx",
        "get_block_num",
        "get_length",
        "get_size",
        "get_sub_block_idx",
        "get_sub_block_num",
        "get_task_ratio",
        "get_user_tag",
    }
)

_CELLS = {_PREFIX + name: CellType(helper) for name, helper in arithmetic.HELPERS.items()}


def source_lines(function: FunctionType) -> list[str]:
    """The lines of the function's file as they are now, or none if Python has not kept them."""
    linecache.checkcache(function.__code__.co_filename)
    return linecache.getlines(function.__code__.co_filename, function.__globals__)


def with_kernel_arithmetic(function: FunctionType, lines: list[str]) -> FunctionType | None:
    """Return the recompiled function, or None when it is not in these lines."""
    original = function.__code__
    try:
        text = "".join(inspect.getblock(lines[original.co_firstlineno - 1 :]))
    except (SyntaxError, tokenize.TokenError):
        return None
    code = _recompile(original, original.co_filename, text, _constant_parameters(function))
    if code is None:
        return None
    cells = _CELLS | dict(zip(original.co_freevars, function.__closure__ or (), strict=True))
    closure = tuple(cells[name] for name in code.co_freevars)
    result = FunctionType(code, function.__globals__, function.__name__, function.__defaults__, closure)
    result.__kwdefaults__ = function.__kwdefaults__
    result.__qualname__ = function.__qualname__
    return result


def _constant_parameters(function: FunctionType) -> frozenset[str]:
    # The text serves whether the annotation is an alias, the class itself or a postponed string.
    return frozenset(name for name, note in function.__annotations__.items() if "ConstExpr" in str(note))


@functools.lru_cache(maxsize=1024)
def _recompile(original: CodeType, filename: str, text: str, constants: frozenset[str]) -> CodeType | None:
    """`filename` is part of the key because equal code objects can come from different files."""
    definition = _definition(original, text)
    if definition is None:
        return None
    arguments = definition.args
    names = [a.arg for a in (*arguments.posonlyargs, *arguments.args, *arguments.kwonlyargs)]
    rewriter = _Rewriter()
    marks = [
        _at(ast.Assign([ast.Name(name, ast.Store())], _call("run_time", ast.Name(name, ast.Load()))), definition)
        for name in names
        if name not in constants
    ]
    definition.body = [*marks, *(rewriter.visit(statement) for statement in definition.body)]
    # Under its own name the function would shadow the global through which it calls itself.
    definition.name = _PREFIX + "function"
    definition.decorator_list = []

    # An enclosing function makes the helpers and the original closure free variables.
    module = ast.parse(f"def scope({', '.join((*_CELLS, *original.co_freevars))}): pass")
    scope = module.body[0]
    assert isinstance(scope, ast.FunctionDef)
    scope.body = [definition]
    flags = original.co_flags & __future__.annotations.compiler_flag
    compiled = compile(ast.fix_missing_locations(module), filename, "exec", flags, dont_inherit=True)
    code = _inner(_inner(compiled, "scope"), definition.name)
    return code.replace(co_name=original.co_name, co_qualname=original.co_qualname)


def _definition(code: CodeType, text: str) -> ast.FunctionDef | None:
    # Dedenting would change multi-line strings and columns, so indented text gets a parent.
    nested = text[:1].isspace()
    try:
        tree = ast.parse("if True:\n" + text if nested else text)
    except SyntaxError:
        return None
    ast.increment_lineno(tree, code.co_firstlineno - 1 - nested)
    found = next((node for node in ast.walk(tree) if isinstance(node, ast.FunctionDef)), None)
    return found if found is not None and found.name == code.co_name else None


def _inner(code: CodeType, name: str) -> CodeType:
    return next(item for item in code.co_consts if isinstance(item, CodeType) and item.co_name == name)


def _call(helper: str, *arguments: ast.expr) -> ast.expr:
    return ast.copy_location(ast.Call(ast.Name(_PREFIX + helper, ast.Load()), list(arguments), []), arguments[0])


def _at(node: ast.stmt, model: ast.stmt) -> ast.stmt:
    node.lineno = node.end_lineno = model.lineno
    node.col_offset = node.end_col_offset = model.col_offset
    return node


class _Rewriter(ast.NodeTransformer):
    def __init__(self) -> None:
        self.loops = 0

    def visit_BinOp(self, node: ast.BinOp) -> ast.expr:
        self.generic_visit(node)
        name = type(node.op).__name__
        constant = isinstance(node.left, ast.Constant) and isinstance(node.right, ast.Constant)
        if constant or name not in arithmetic.HELPERS:
            return node
        return ast.copy_location(_call(name, node.left, node.right), node)

    def visit_UnaryOp(self, node: ast.UnaryOp) -> ast.expr:
        self.generic_visit(node)
        if isinstance(node.op, ast.USub) and not isinstance(node.operand, ast.Constant):
            return _call("negate", node.operand)
        return node

    def visit_AugAssign(self, node: ast.AugAssign) -> ast.stmt:
        name = "InPlace" + type(node.op).__name__
        # The target is evaluated twice below, which a call inside it would notice.
        repeatable = not any(isinstance(part, ast.Call | ast.NamedExpr) for part in ast.walk(node.target))
        self.generic_visit(node)
        if not repeatable or name not in arithmetic.HELPERS:
            return node
        old = copy.copy(node.target)
        old.ctx = ast.Load()
        value = _call(name, old, node.value)
        if self.loops:  # A value carried round a loop is no longer known at compile time.
            value = _call("run_time", value)
        return ast.copy_location(ast.Assign([node.target], value), node)

    def visit_Call(self, node: ast.Call) -> ast.expr:
        self.generic_visit(node)
        if isinstance(node.func, ast.Attribute) and node.func.attr == "get_value":
            loader = ast.copy_location(ast.Name(_PREFIX + "loaded", ast.Load()), node)
            return ast.copy_location(ast.Call(loader, [node.func.value, *node.args], node.keywords), node)
        return _call("run_time", node) if _callee(node) in _RUN_TIME_CALLS else node

    def visit_For(self, node: ast.For) -> ast.stmt:
        counted = isinstance(node.iter, ast.Call) and _callee(node.iter) == "range"
        self.loops += counted
        self.generic_visit(node)
        self.loops -= counted
        if counted:
            node.iter = _call("counter", node.iter)
        return node

    def visit_While(self, node: ast.While) -> ast.stmt:
        self.loops += 1
        self.generic_visit(node)
        self.loops -= 1
        return node

    def visit_MatchValue(self, node: ast.MatchValue) -> ast.pattern:
        return node  # A pattern must stay a literal.


def _callee(node: ast.Call) -> str:
    if isinstance(node.func, ast.Attribute):
        return node.func.attr
    return node.func.id if isinstance(node.func, ast.Name) else ""
