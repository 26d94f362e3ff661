"""Supply what the vendor's build generates around a kernel: its tiling struct's name, or the struct itself."""

from __future__ import annotations

import re
from collections.abc import Iterable, Iterator, Mapping
from typing import NamedTuple

from tree_sitter import Node

from aicore_sim.frontends.ascendc.errors import BuildError
from aicore_sim.frontends.ascendc.syntax import Syntax, call_of, enclosing, whole_name
from aicore_sim.frontends.ascendc.table import names
from aicore_sim.frontends.ascendc.text import IDENTIFIER, Edit, Unit, inserted, replaced

_MADE = "aicore_tiling_data"
OMITTED = re.compile(rf"{_MADE}::(\w+)")
"""How the linker names a field that the kernel reads and its made struct lacks."""
_TILING_NAME = re.compile(r"[A-Z]\w*Tiling\w*|Tiling\w*Data\w*")
_KEY_TEST_PARTS = ("number_literal", "(", ")", "==", "||", "&&", "|", "&")


class _Registration(NamedTuple):
    call: Node
    struct: str
    keys: Node | None  # the literal that holds the condition on the tiling key; None for the default


def resolve(
    unit: Unit, defines: Mapping[str, str], fields: str | None, field_types: Mapping[str, str]
) -> tuple[str, list[Edit]]:
    """Declarations and edits that give ``TILING_STRUCT``, ``TILING_KEY_VAR`` and the registrations their meaning."""
    syntax, key = unit.syntax, defines.get("TILING_KEY_VAR", "0")
    edits = [replaced(use, key) for use in syntax.tokens("TILING_KEY_VAR")]
    # The vendor builds each key apart, so the other keys' templates are never instantiated, and may not even compile.
    edits += [inserted(word.end_byte, " constexpr") for word in syntax.tokens("if") if _tests_key(syntax, word)]
    registrations = _registrations(syntax)
    defaults = [each for each in registrations if each.keys is None]
    for call, struct, keys in registrations:
        announced = f"static thread_local int aicore_tiling_{call.end_byte} = ::aicore::register_tiling<{struct}>();"
        edits.append(replaced(call, "" if keys else announced))
    for use in syntax.tokens("TILING_STRUCT"):
        before = [each for each in defaults if each.call.start_byte < use.start_byte] or defaults[:1]
        name = before[-1].struct if before else _only_struct(syntax, fields)
        for _, struct, keys in registrations:
            if keys is not None:
                condition = unit.text[keys.start_byte : keys.end_byte].replace('"', "").replace("TILING_KEY_VAR", key)
                name = f"std::conditional_t<({condition}), {struct}, {name}>"
        edits.append(replaced(use, name))
    return "" if fields is None else _made_struct(syntax, fields, field_types), edits


def lacks_struct(syntax: Syntax) -> bool:
    """Whether the source reads a tiling struct that it does not define."""
    if _undeclared(syntax):
        return True
    return bool(syntax.uses("TILING_STRUCT")) and not registers_struct(syntax) and len(_candidates(syntax)) != 1


def registers_struct(syntax: Syntax) -> bool:
    return bool(syntax.uses("aicore_register_tiling"))


def keys_tested(syntax: Syntax) -> list[str]:
    """The arguments of TILING_KEY_IS."""
    tests = (use.parent for use in syntax.tokens("TILING_KEY_VAR"))
    keys = (test.child_by_field_name("right") for test in tests if test and test.type == "binary_expression")
    texts = (syntax.text(key)[1:-1].strip() for key in keys if key and key.type == "parenthesized_expression")
    return list(dict.fromkeys(re.sub(r"(?<=\d)[uUlL]+\b", "", text) for text in texts))


def defined_structs(syntax: Syntax) -> list[Node]:
    """The structs and classes that have a body."""
    specifiers = (word.parent for word in syntax.tokens("struct", "class"))
    return [
        node for node in specifiers if node and node.type.endswith("_specifier") and node.child_by_field_name("body")
    ]


def is_declared(syntax: Syntax, name: str) -> bool:
    """Whether the source declares this name, as a type or as anything else."""
    return any(map(_declares, syntax.tokens(name)))


def _declares(name: Node) -> bool:
    parent = name.parent
    if parent is None or parent.type.startswith(("qualified_", "template_")):
        return False
    named = (*parent.children_by_field_name("declarator"), parent.child_by_field_name("name"))
    return name in named or parent.type in ("reference_declarator", "type_parameter_declaration")


def _leaves(node: Node) -> Iterator[Node]:
    if not node.child_count:
        yield node
    for child in node.children:
        yield from _leaves(child)


def _tests_key(syntax: Syntax, keyword: Node) -> bool:
    condition = keyword.next_sibling
    if condition is None or condition.type != "condition_clause":
        return False
    return all(leaf.type in _KEY_TEST_PARTS or syntax.text(leaf) == "TILING_KEY_VAR" for leaf in _leaves(condition))


def _registrations(syntax: Syntax) -> list[_Registration]:
    """macros.h turns each into a call, with the struct as its template argument."""
    found = []
    for marker in syntax.tokens("aicore_register_tiling", "aicore_register_keyed_tiling"):
        call = call_of(marker)
        arguments = call.child_by_field_name("arguments") if call else None
        if call and arguments:
            struct = " ".join(syntax.text(marker.next_sibling)[1:-1].split())
            found.append(_Registration(call, struct, next(iter(arguments.named_children), None)))
    return found


def _only_struct(syntax: Syntax, fields: str | None) -> str:
    candidates = _candidates(syntax)
    if len(candidates) == 1 and not _undeclared(syntax):
        return candidates[0]
    if fields is not None:
        return _MADE
    raise BuildError(
        "GET_TILING_DATA needs a tiling struct, and "
        + (f"the source defines several ({', '.join(candidates)})" if candidates[1:] else "the source defines none")
        + ": run the operator from its folder with load_op, pass the tiling as a dict or a NumPy structured value, "
        "or name the struct in the macro TILING_STRUCT"
    )


def _candidates(syntax: Syntax) -> list[str]:
    """The qualified names of the structs that look like tiling data.

    A kernel's own helper may have Tiling in its name too. It gives itself away by lacking a field that is read.
    """
    wanted = _members_read(syntax, ["TILING_STRUCT"])
    found = []
    for struct in defined_structs(syntax):
        name, scope = syntax.name(struct), syntax.namespace_of(struct)
        inherits = any(child.type == "base_class_clause" for child in struct.children)
        may_hold = name.endswith("TilingData") or inherits or all(syntax.uses(each, inside=struct) for each in wanted)
        if "tiling" in name.lower() and scope is not None and may_hold:
            found.append(f"::{scope}{name}")
    return [name for name in found if name.endswith("TilingData")] or found


def _undeclared(syntax: Syntax) -> set[tuple[str, str]]:
    """Tiling types that the source uses and never declares, each with its namespace prefix."""
    registered = [each.struct for each in _registrations(syntax) if each.keys is None]
    used = {*filter(_TILING_NAME.fullmatch, syntax.words), *(name.rpartition(":")[2] for name in registered)}
    ours = {*names(), "TCubeTiling"}
    lacking = [name for name in used - ours if IDENTIFIER.fullmatch(name) and not is_declared(syntax, name)]
    uses = (use for use in syntax.tokens(*lacking) if use.type == "type_identifier")
    return {(syntax.code[whole_name(use).start_byte : use.start_byte].strip(), syntax.text(use)) for use in uses}


def _members_read(syntax: Syntax, structs: Iterable[str]) -> dict[str, bool]:
    """The data members that are read from variables of these types, and whether each is indexed."""
    kinds = ("declaration", "parameter_declaration", "field_declaration")
    variables = {syntax.name(enclosing(use, *kinds)) for use in syntax.tokens(*structs)}
    members = {}
    for use in syntax.tokens(*variables - {""}):
        access = syntax.token(use.end_byte)
        member = syntax.token(access.end_byte)
        after = syntax.token(member.end_byte).type
        if access.type in (".", "->") and member.type == "field_identifier" and after != "(":
            members[syntax.text(member)] = after == "["
    return members


def _made_struct(syntax: Syntax, fields: str, field_types: Mapping[str, str]) -> str:
    """A struct with these members, under each name that the source leaves undeclared.

    The fields that were not given are declared, and never defined. Code for other tiling keys then compiles unused.
    """
    own = Syntax(f"struct {_MADE} {{ {fields} }};")
    paths = {own.name(struct): _path_of(own, struct) for struct in defined_structs(own)[1:]}
    absent = _undeclared(syntax)
    aliases = []
    for scope, name in sorted(absent | {("", name) for name in paths if not is_declared(syntax, name)}):
        alias = f"using {name} = {paths.get(name, f'::{_MADE}')};"
        aliases.append(f"namespace {scope.strip(': ')} {{ {alias} }}" if scope.strip(": ") else alias)
    read = _members_read(syntax, {"TILING_STRUCT", *(name for _, name in absent)})
    others = (
        f"static {field_types.get(name, 'uint32_t')} {name}{'[]' * is_array};"
        for name, is_array in sorted(read.items())
        if name not in own.words
    )
    return f"struct {_MADE} {{ {fields} {' '.join(others)} }}; {' '.join(aliases)}"


def _path_of(syntax: Syntax, struct: Node | None) -> str:
    return f"{_path_of(syntax, enclosing(struct, 'struct_specifier'))}::{syntax.name(struct)}" if struct else ""
