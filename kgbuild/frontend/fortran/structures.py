"""Assignments of whole structures, as assignments of their components."""

from dataclasses import replace

from kgbuild.analysis import effects
from kgbuild.frontend.fortran.designators import definitions_of
from kgbuild.frontend.fortran.expressions import Expressions
from kgbuild.frontend.fortran.symbols import Symbol, type_key
from kgbuild.frontend.fortran.syntax import Node, Part, Range, Reference
from kgbuild.frontend.fortran.text import names_in
from kgbuild.frontend.fortran.values import Value, scalar, unsupported

Pair = tuple[Value, Value]


def _components(symbol: Symbol, lower: Expressions) -> dict[str, Symbol]:
    """In order, for a type whose assignment is a plain copy."""
    definitions = definitions_of(symbol, lower)
    if (
        not definitions
        or symbol.has("class")
        or any(each.has("procedures") for each in definitions)
    ):
        raise unsupported("an assignment of a structure that has procedures")
    members = {
        n: m
        for each in reversed(definitions)
        for n, m in each.members.items()
        if not m.has("parent")
    }
    if any(
        m.has("allocatable", "pointer", "private") or m.category != "variable"
        for m in members.values()
    ):
        raise unsupported(
            "an assignment of a structure with allocatable, pointer or private components"
        )
    return members


def _member(structure: Reference, name: str) -> Reference:
    return Reference((*structure.parts, Part(name, None, name)))


def _given(source: Node, names: list[str], lower: Expressions) -> dict[str, Node]:
    """What each component gets: the same one of a variable, or an argument of a constructor."""
    if not isinstance(source, Reference):
        raise unsupported("an expression of derived type")
    head = source.parts[0]
    if len(source.parts) > 1 or lower.scope.find(type_key(head.name)) is None:
        return {name: _member(source, name) for name in names}
    arguments = head.arguments or ()
    given = {a.keyword or name: a.value for name, a in zip(names, arguments, strict=False)}
    if lower.symbol(head.name).has("overloaded") or given.keys() != set(names):
        raise unsupported(f"'{head.name}' as more than a list of all its components")
    return {name: value for name, value in given.items() if not isinstance(value, Range)}


def _pairs(target: Reference, source: Node, lower: Expressions) -> list[Pair]:
    members = _components(lower.steps(target.parts)[-1].symbol, lower)
    pairs = []
    for name, given in _given(source, list(members), lower).items():
        if lower.type_of(members[name]).base == "derived":
            if members[name].bounds:
                raise unsupported("an assignment of a structure that holds an array of structures")
            pairs += _pairs(_member(target, name), given, lower)
        else:
            pairs.append((lower.value(_member(target, name)), lower.value(given)))
    return pairs


def component_assignments(target: Reference, source: Node, lower: Expressions) -> list[Pair]:
    """Scalar sources are read now, so that the pairs can be assigned one after another."""
    root, last = target.parts[0].name, lower.steps(target.parts)[-1]
    if any(scope.defines_assignment for scope in lower.scope.chain()):
        raise unsupported("an assignment of a structure, where assignment may be redefined")
    parts = (*target.parts, *(source.parts if isinstance(source, Reference) else ()))
    is_variable = isinstance(source, Reference) and not lower.scope.find(
        type_key(parts[len(target.parts)].name)
    )
    subscripted = parts if is_variable else target.parts
    if any(root in names_in(a.text) for part in subscripted for a in part.arguments or ()):
        raise unsupported(f"'{root}' in the subscripts of an assignment to it")
    pairs = []
    for left, right in _pairs(target, source, lower):
        if right.rank and not is_variable and _may_read_structures(right, lower):
            raise unsupported("a structure constructor that reads arrays of other structures")
        pairs.append((left, _broadcast(right, lower)))
    if last.symbol.has("allocatable") and last.part.arguments is None:
        raise unsupported(f"an assignment that may allocate '{last.part.name}'")
    return pairs


def _broadcast(value: Value, lower: Expressions) -> Value:
    """A component's own dimensions come first, so one structure's value ignores the others."""
    if not value.rank:
        return scalar(value.type, lower.code.pin_scalar(value.at(())))
    return replace(value, at=lambda point: value.at(point[: value.rank]))


def _may_read_structures(value: Value, lower: Expressions) -> bool:
    nest = lower.code.sweep(value.shape, lambda point: lower.code.pin_scalar(value.at(point)))
    return any(
        array.family or array.may_alias or "%" in array.name for array in effects.loaded(nest)
    )
