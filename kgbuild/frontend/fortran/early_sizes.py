"""Whether the size of a site's run can be worked out when its procedure is entered."""

import re

from kgbuild.frontend.fortran.intrinsics.table import INTRINSICS
from kgbuild.frontend.fortran.keywords import split_assignment
from kgbuild.frontend.fortran.naming import called_names
from kgbuild.frontend.fortran.procedures import Procedure
from kgbuild.frontend.fortran.sites import Site
from kgbuild.frontend.fortran.text import (
    NAME,
    items,
    keyword_and_value,
    leading_name,
    names_in,
    take_group,
)
from kgbuild.frontend.fortran.tree import Node, walk

_HARMLESS_INTRINSICS = ("size", "lbound", "ubound", "min", "max", "mod", "abs", "int", "real")
MAY_BE_MISSING = ("optional", "pointer", "allocatable")
_SHAPE_INQUIRY = re.compile(rf"(?:size|[lu]bound)\({NAME}(?=[,)])")


def can_be_repeated(node: Node, procedure: Procedure) -> bool:
    """Whether it only sets a local scalar, or returns."""
    action = node.body[0] if node.kind == "if-statement" else node
    if action.kind == "assignment" and action is node:
        target = procedure.symbol(leading_name(node.text))
        if target.scope is not procedure.scope or target.bounds or target.has("dummy", "common"):
            return False
    elif action.kind != "return" or action is node:
        return False
    called = {name: procedure.scope.find(name) for name in called_names([node])}
    return (
        node.first.label is None
        and not re.search(r"%|\.(?!(and|or|not|eq|ne|[lg][te])\.)[a-z]+\.", node.text)
        and all(s.bounds if s else name in _HARMLESS_INTRINSICS for name, s in called.items())
    )


def _assigned(nodes: list[Node]) -> set[str]:
    """Names of scalars and structures; an array keeps its shape."""
    sides = (split_assignment(n.text)[0] for n in walk(nodes) if n.kind == "assignment")
    counters = (name for node in walk(nodes) for name in node.defined_counters)
    return {*(leading_name(side) for side in sides if "(" not in side), *counters}


def _lent_to_functions(nodes: list[Node], procedure: Procedure) -> set[str]:
    """Variables that a function of the user's may change."""
    symbols = {name: procedure.scope.find(name) for name in called_names(nodes)}
    functions = [n for n, s in symbols.items() if (not s.bounds if s else n not in INTRINSICS)]
    actuals = (
        keyword_and_value(actual)[1]
        for node in walk(nodes)
        for text in [head.text for head, _ in node.branches] or [node.text]
        for name in functions
        for call in re.finditer(rf"{re.escape(name)}(?=\()", text)
        for actual in items(take_group(text[call.end() :])[0])
    )
    variables = (procedure.symbol(each) for each in actuals if re.fullmatch(NAME, each))
    return {v.name for v in variables if v.category == "variable" and not v.has("intent(in)")}


def intrinsics_in(size: str, site: Site) -> set[str]:
    from_bounds = {"size"} if re.search(r"(?<![\w$%])size\(", size) else set()
    return (site.lowered.host.intrinsics & names_in(size)) | from_bounds


def is_known_early(
    size: str, site: Site, rest: list[Node], procedure: Procedure, allocates: bool
) -> bool:
    """Whether the size can be worked out before `rest`, which holds the site."""
    values = _SHAPE_INQUIRY.sub("", size)
    own = intrinsics_in(size, site) | {"kind"}
    symbols = [procedure.symbol(name) for name in names_in(size) - own]
    is_safe = "%" not in size and not any(
        each.has(*MAY_BE_MISSING) or (each.bounds and each.name in names_in(values))
        for each in symbols
    )
    # The first statement uses all that its size names, but a later ALLOCATE may name more.
    is_first = site.lowered.nodes[0] is rest[0] and not allocates
    holder = next((n for n, node in enumerate(rest) if place_of(site) in walk([node])), len(rest))
    changed = _assigned(rest) | _lent_to_functions(rest[: holder + 1], procedure)
    return (is_safe or is_first) and changed.isdisjoint(names_in(values))


def place_of(site: Site) -> Node:
    return site.hoisted.owner if site.hoisted else site.lowered.nodes[0]
