"""The shapes that a procedure's own allocatable arrays will get, where its text tells."""

import re
from collections import Counter

from kgbuild.frontend.fortran.keywords import split_assignment
from kgbuild.frontend.fortran.procedures import Procedure
from kgbuild.frontend.fortran.symbols import Symbol
from kgbuild.frontend.fortran.text import NAME, keyword_and_value, leading_name, split, take_group
from kgbuild.frontend.fortran.tree import walk

Shapes = dict[str, list[tuple[str, str]]]  # each dimension's lower and upper bound

_INQUIRY = re.compile(rf"\b([lu])bound\(({NAME}),(\d+),8\)")
_NUMBER = re.compile(r"[-+]?[\d.][\w.]*([-+]\d\w*)?")
_SIZE = re.compile(rf"\bsize\({NAME}(,\d+)?\)")
# A call, a subscript or a division by a variable could fail if it came too early.
_RISKY = re.compile(r"[\w$]\(|/(?![1-9])|\*\*|[^\w$()+\-*/:]")


def is_own_allocatable(symbol: Symbol, procedure: Procedure) -> bool:
    return (
        symbol.scope is procedure.scope
        and symbol.has("allocatable")
        and not symbol.has("dummy", "result")
        and not procedure.keeps(symbol)
    )


def _allocated_objects(procedure: Procedure) -> list[str]:
    lists = (
        take_group(node.text.removeprefix("allocate"))[0]
        for node in walk(procedure.unit.body)
        if node.kind == "allocate"
    )
    objects = (each for text in lists for each in split(split(text, "::")[-1]))
    return [each for each in objects if keyword_and_value(each)[0] is None]


def allocates_only_its_own(procedure: Procedure) -> bool:
    symbols = (procedure.symbol(leading_name(each)) for each in _allocated_objects(procedure))
    return all(is_own_allocatable(symbol, procedure) for symbol in symbols)


def _reshaped_by_assignment(procedure: Procedure) -> list[str]:
    nodes = walk(procedure.unit.body)
    sides = (split_assignment(node.text) for node in nodes if node.kind == "assignment")
    return [target for target, value in sides if not _NUMBER.fullmatch(value)]


def planned_shapes(procedure: Procedure) -> Shapes:
    """Of the arrays that get their shape once, from bounds that are safe to work out early."""
    objects = _allocated_objects(procedure)
    counts = Counter([*map(leading_name, objects), *_reshaped_by_assignment(procedure)])
    has_intrinsic_size = procedure.scope.find("size") is None
    shapes = {}
    for each in objects:
        if not re.fullmatch(rf"{NAME}\([^%=]*\)", each):
            continue
        name = leading_name(each)
        bounds = split(take_group(each[len(name) :])[0])
        plain = (_SIZE.sub("1", bound) if has_intrinsic_size else bound for bound in bounds)
        is_safe = not any(map(_RISKY.search, plain))
        if is_safe and counts[name] == 1 and is_own_allocatable(procedure.symbol(name), procedure):
            ends = (bound.rpartition(":") for bound in bounds)
            shapes[name] = [(lower or "1", upper) for lower, _, upper in ends]
    return shapes


def with_shapes(size: str, shapes: Shapes) -> str:
    """Answers the inquiries about those arrays."""

    def answer(found: re.Match[str]) -> str:
        end, name, dim = found.groups()
        return f"(0_8+({shapes[name][int(dim) - 1][end == 'u']}))" if name in shapes else found[0]

    return _INQUIRY.sub(answer, size)
