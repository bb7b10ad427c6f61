"""Questions about character variables. No site changes one, so host code answers beforehand."""

from __future__ import annotations

import re
from typing import TYPE_CHECKING

from kgbuild.frontend.fortran.designators import Designator
from kgbuild.frontend.fortran.reader import string_value
from kgbuild.frontend.fortran.syntax import Literal, Node, Range, Reference
from kgbuild.frontend.fortran.values import Value, scalar
from kgbuild.ir.build import narrow, op

if TYPE_CHECKING:
    from kgbuild.frontend.fortran.expressions import Expressions

_LONGEST_CONSTANT = 80
_CONSTANT_ARGUMENTS = re.compile(r"[\w$]+(\([\d:,]*\))?")


def host_text(node: Node | Range, lower: Expressions) -> str | None:
    """How host code can write this, if it is a character constant or a plain such variable."""
    if isinstance(node, Literal) and node.base == "character":
        value = string_value(node.digits)
        if value is None or "\\" in value or len(value) > _LONGEST_CONSTANT:
            return None
        # By their codes, so that a line can be broken anywhere.
        lower.host.intrinsics.add("char")
        return "//".join(f"char({ord(character)})" for character in value or " ")
    if not isinstance(node, Reference) or node.parts[0].name in lower.names:
        return None
    head = node.parts[0]
    symbol = lower.scope.find(head.name)
    if symbol is None and head.name == "trim" and head.arguments:
        return host_text(head.arguments[0].value, lower)  # comparisons pad with blanks anyway
    if symbol is None or symbol.category not in ("variable", "parameter"):
        return None
    if not all(_CONSTANT_ARGUMENTS.fullmatch(part.text) for part in node.parts):
        return None
    if lower.type_of(symbol).base not in ("character", "derived"):
        return None
    steps = lower.steps(node.parts)
    is_call = not steps[-1].rank and any(
        not isinstance(a.value, Range) for a in node.parts[-1].arguments or ()
    )
    if (
        lower.type_of(steps[-1].symbol).base != "character"
        or is_call
        or node.parts[-1].arguments == ()
    ):
        return None
    if any(step.rank and (step.part.arguments is None or ":" in step.part.text) for step in steps):
        return None
    if presence := Designator(steps, lower.scope, lower).presence:
        lower.host.guards[presence] = None
    return "%".join(part.text for part in node.parts)


def compare(operator: str, a: Node, b: Node, lower: Expressions) -> Value | None:
    left = host_text(a, lower)
    right = left and host_text(b, lower)
    if not right:
        return None
    test = f"{left}{operator}{right}"
    return scalar(lower.default("logical"), op("ne", lower.host.word("holds", "1", test, test), 0))


def length(name: str, argument: Node | Range, lower: Expressions) -> Value | None:
    is_variable = isinstance(argument, Reference) and lower.scope.find(argument.parts[0].name)
    text = host_text(argument, lower) if is_variable else None
    if text is None:
        return None
    lower.host.intrinsics.add(name)
    type = lower.default("integer")
    return scalar(type, narrow(lower.host.word(name, f"{name}({text})"), type.ir))
