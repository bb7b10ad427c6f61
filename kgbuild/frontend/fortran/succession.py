"""Sites that follow each other with nothing in between that could look at an array.

Memory that is copied around a launch can then wait on the device for the second site.
"""

import re

from kgbuild.frontend.fortran.regions import LoweredRegion
from kgbuild.frontend.fortran.symbols import Scope, Symbol
from kgbuild.frontend.fortran.text import names_in
from kgbuild.frontend.fortran.tree import Node


def _may_lie_in_an_array(symbol: Symbol) -> bool:
    return (
        symbol.has("pointer", "target", "equivalence", "unsupported")
        or symbol.category == "associate"
    )


def touches_no_array(node: Node, scope: Scope) -> bool:
    """Judged by its text: scalar arithmetic, with no call, subscript or component."""
    if node.kind != "assignment" or re.search(r"[\w$]\(|%|\.[a-z]+\.", node.text):
        return False
    symbols = filter(None, map(scope.find, names_in(node.text)))
    return all(
        each.declared_type()[0].base in ("integer", "real")
        and not each.bounds
        and not _may_lie_in_an_array(each)
        for each in symbols
    ) and not any(each.defines_assignment for each in scope.chain())


def has_only_own_scalars(lowered: LoweredRegion) -> bool:
    """Whether host code can read and set the site's scalars while arrays are out of date."""
    return all(
        each.is_plain and not _may_lie_in_an_array(each.root)
        for each in lowered.host.scalars.values()
    )
