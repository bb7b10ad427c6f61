"""OpenMP directives. One thread is always a valid team, so a region can be run as serial code."""

import re

from kgbuild.frontend.fortran.text import names_in, take_group
from kgbuild.frontend.fortran.tree import Node, walk

_CONSTRUCT = re.compile(
    r"\$omp(end)?(parallel|do|workshare|sections|single|master|masked|critical|ordered|atomic"
    r"|taskloop|taskgroup|task(?!wait|yield)|targetdata|target(?!update|enter|exit)|teams"
    r"|distribute|simd|loop|scope)"
)
_ON_A_LOOP = re.compile(
    r"\$omp(target|teams|distribute|parallel|master|masked)*(do|simd|loop|taskloop|distribute|atomic)"
)
# With one thread these change nothing, apart from their clauses on private variables.
_TRANSPARENT = re.compile(
    r"\$omp(end)?(parallel(?!sections|master|masked)|do|simd|workshare|barrier|flush|atomic|critical)|gcc\$"
)


def is_transparent(directive: Node) -> bool:
    return bool(_TRANSPARENT.match(directive.text))


def construct_end(nodes: list[Node], start: int) -> int:
    """The position after what the directive at `start` governs."""
    text = nodes[start].text
    if text.startswith("gcc$"):
        applies = re.match(r"gcc\$(ivdep|unroll|vector|novector)", text)
        return _next_end(nodes, start + 1) if applies else start + 1
    found = _CONSTRUCT.match(text)
    if not found or found[1]:
        return start + 1
    closing = f"$ompend{found[2]}"
    if _ON_A_LOOP.match(text) and not re.match(r"\$ompatomic.*capture", text):
        end = _next_end(nodes, start + 1)
        closes = end < len(nodes) and nodes[end].text.startswith(closing)
        # `end parallel` may as well be that of a region around a `parallel do`.
        return end + (closes and bool(_ON_A_LOOP.match(nodes[end].text.replace("end", "", 1))))
    position = start + 1
    while position < len(nodes) and not nodes[position].text.startswith(closing):
        position = _next_end(nodes, position)
    return min(position + 1, len(nodes))


def _next_end(nodes: list[Node], position: int) -> int:
    is_directive = position < len(nodes) and nodes[position].kind == "directive"
    return construct_end(nodes, position) if is_directive else min(position + 1, len(nodes))


def is_region(directive: Node) -> bool:
    return directive.text.startswith("$ompparallel")


def is_orphan(directive: Node) -> bool:
    """Whether it shares work with a team that may have been started elsewhere."""
    return not directive.text.startswith(("$ompparallel", "$ompsimd", "gcc$"))


def shares_work(directive: Node) -> bool:
    return bool(re.match(r"\$omp(parallel)?(do|workshare)", directive.text))


def clause_names(directive: Node, clause: str) -> set[str]:
    names: set[str] = set()
    for found in re.finditer(rf"(?<!first)(?<!last)(?<!copy){clause}(?=\()", directive.text):
        names |= names_in(take_group(directive.text[found.end() :])[0])
    return names


def private_names(directive: Node, governed: list[Node]) -> tuple[set[str], set[str]]:
    """The variables whose originals a construct leaves alone: undefined inside, and copied."""
    inside = list(walk(governed))
    private, copied = (clause_names(directive, clause) for clause in ("private", "firstprivate"))
    if is_region(directive):
        counters = {node.counter for node in inside if node.counter}
        private |= counters - clause_names(directive, "shared") - copied
    clauses = (
        clause_names(n, "lastprivate") for n in (directive, *inside) if n.kind == "directive"
    )
    kept = set().union(*clauses)
    return private - kept, copied - kept
