"""Puts an automatic array on the stack while it is small, and on the heap once it is large.

Only the heap can stay on a device, and only the stack is cheap enough for a small procedure.
gfortran has one switch for a whole file. So the array becomes a Cray pointee, which leaves its
declaration and its uses as they are, and the procedure starts by finding room for it.
"""

import re
from collections.abc import Iterator

from kgbuild.frontend.fortran.declarations import NON_EXECUTABLE, construct_scope
from kgbuild.frontend.fortran.designators import declared_definitions
from kgbuild.frontend.fortran.keywords import split_assignment
from kgbuild.frontend.fortran.options import Automatics
from kgbuild.frontend.fortran.procedures import Procedure
from kgbuild.frontend.fortran.rewrite import Editor
from kgbuild.frontend.fortran.symbols import Scope, Symbol
from kgbuild.frontend.fortran.text import NAME, leading_name, names_in
from kgbuild.frontend.fortran.tree import Node, walk

NUMERIC = ("integer", "real", "complex", "logical")
# In words of 8 bytes. The runtime gives no block to less than 8 KiB. An odd number of cache lines
# keeps the arrays out of each other's sets of the cache.
_LINE, _MOST_LINES, _MOST_LINES_IN_ALL = 8, 123, 2048
_INTRINSICS = ("size", "storage_size", "transfer")
_PASSIVE = frozenset({*NON_EXECUTABLE, "statement-function", "directive"})
_SHAPE_INQUIRY = re.compile(rf"\b(?:size|[lu]bound)\(({NAME}(?:%{NAME})*)")
# These may be constants even of a variable.
_TYPE_INQUIRY = re.compile(
    r"\b(?:kind|storage_size|bit_size|digits|precision|range|radix|m(?:in|ax)exponent|huge"
    rf"|len|(?:c_)?sizeof|rank)\({NAME}(?:%{NAME})*\)"
)


def _last_part(path: str, scope: Scope) -> Symbol | None:
    root, *components = path.split("%")
    symbol = scope.find(root)
    for name in components:
        types = declared_definitions(symbol) if symbol else []
        symbol = next((each.members[name] for each in types if name in each.members), None)
    return symbol


def _varies(text: str, scope: Scope, depth: int = 0) -> bool:
    """Whether a bound is sure not to be a constant."""
    text = _TYPE_INQUIRY.sub("", text)
    shaped = (_last_part(path, scope) for path in _SHAPE_INQUIRY.findall(text))
    named = (scope.find(name) for name in names_in(_SHAPE_INQUIRY.sub("", text)))
    return any(each and each.category in ("variable", "procedure") for each in named) or any(
        each and each.category == "variable" and _has_varying_shape(each, depth + 1)
        for each in shaped
    )


def _has_varying_shape(array: Symbol, depth: int = 0) -> bool:
    return depth < 8 and any(
        not each.upper or _varies(f"{each.lower}:{each.upper}", array.scope, depth)
        for each in array.bounds
    )


def automatic_arrays(scope: Scope) -> list[Symbol]:
    """Without those of characters, which no kernel uses."""
    return [
        each
        for each in scope.symbols.values()
        if each.category == "variable"
        and not each.has("dummy", "result", "pointer", "allocatable", "save", "common")
        and each.declared_type()[0].base != "character"
        and _has_varying_shape(each)
    ]


def _block_scopes(nodes: list[Node], scope: Scope) -> Iterator[Scope]:
    for node in nodes:
        for branch, body in node.branches:
            inner = construct_scope(node, branch, scope) if node.kind == "block" else scope
            yield from [inner] * (inner is not scope)
            yield from _block_scopes(body, inner)


def _is_suitable(procedure: Procedure, nodes: list[Node]) -> bool:
    scope = procedure.scope
    # A binding, an operator or an implicitly typed name may lead back here too.
    may_go_deep = "recursive" in procedure.unit.prefix.replace("non_recursive", "") or (
        scope.options.all_recursive and any(node.kind == "call" for node in nodes)
    )
    return (
        procedure.unit.kind in ("subroutine", "function", "procedure")
        and any(node.kind not in _PASSIVE for node in procedure.unit.body)
        and not (scope.problem or scope.saves_all or procedure.entries or may_go_deep)
        and not any(node.text.startswith("$omp") for node in nodes)  # a pointee cannot be private
    )


def _pinned_names(nodes: list[Node], scope: Scope) -> set[str]:
    """Arrays that a pointee would serve less well."""
    names = set(_INTRINSICS)
    for node in nodes:
        if node.kind in ("associate", "select-type") or re.search(r"\)local(_init)?\(", node.text):
            names |= names_in(node.text)
        elif node.kind == "assignment":  # a function's result would go through a temporary
            target, value = split_assignment(node.text)
            function = scope.find(called[0]) if (called := re.match(NAME, value)) else None
            if function and function.category == "procedure":
                names.add(leading_name(target))
    return names


def _movable(procedure: Procedure, arrays: list[Symbol]) -> list[Symbol]:
    nodes = [node for each in procedure.with_contained() for node in walk(each.unit.body)]
    if not arrays or not _is_suitable(procedure, nodes):
        return []
    pinned = _pinned_names(nodes, procedure.scope)
    marks = procedure.scope.marks
    return [
        each
        for each in arrays
        if each.attributes <= {"dimension"}
        and each.declared_type()[0].base in NUMERIC
        and each.name not in pinned
        and marks.get(each.name, set()) <= {"captured"}
    ]


def _room_for(arrays: list[Symbol]) -> list[str]:
    words = _LINE * (min(_MOST_LINES, _MOST_LINES_IN_ALL // len(arrays)) | 1)
    declarations, statements = [], []
    for number, array in enumerate(arrays):
        name, at, small, large = array.name, *(f"kgq_{w}{number}" for w in ("at", "small", "large"))
        declarations += [
            f"integer(8) :: {at}",
            f"pointer ({at}, {name})",
            f"integer(8), target :: {small}({words})",
            f"integer(8), target, allocatable :: {large}(:)",
        ]
        needed = f"size({name},kind=8)*(storage_size({name})/8)"
        statements += [
            f"if ({needed} <= {8 * words}) then",
            f"{at} = transfer(kgq_loc({small}), {at})",
            "else",
            f"allocate({large}(({needed}+7)/8))",
            f"{at} = transfer(kgq_loc({large}), {at})",
            "end if",
        ]
    return [
        *declarations,
        "block",
        "use, intrinsic :: iso_c_binding, only: kgq_loc => c_loc",
        f"intrinsic :: {', '.join(_INTRINSICS)}",
        *statements,
        "end block",
    ]


def _first_action(body: list[Node]) -> Node:
    """Or the directives just before it, which may be its own."""
    at = next(at for at, node in enumerate(body) if node.kind not in _PASSIVE)
    while at and body[at - 1].kind == "directive":
        at -= 1
    return body[at]


def place_automatics(
    procedures: list[Procedure], with_sites: set[Scope], usual: Automatics, editor: Editor
) -> bool:
    """Must come before other edits. Says whether the file can keep -fstack-arrays."""
    keeps_stack = usual is Automatics.STACK
    for procedure in procedures if usual is not Automatics.UNMOVABLE else ():
        if usual is Automatics.HEAP and procedure.scope not in with_sites:
            continue
        arrays, body = automatic_arrays(procedure.scope), procedure.unit.body
        if moved := _movable(procedure, arrays):
            editor.insert_before(_first_action(body).first, _room_for(moved))
        keeps_stack &= moved == arrays
        keeps_stack &= not any(map(automatic_arrays, _block_scopes(body, procedure.scope)))
    return keeps_stack
