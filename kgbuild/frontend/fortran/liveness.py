"""Whether a procedure reads a variable after a site, judged by name on its flow graph."""

import re
from collections.abc import Iterable, Set
from functools import cached_property

from kgbuild.frontend.fortran import directives, intrinsics
from kgbuild.frontend.fortran.declarations import NON_EXECUTABLE, associations, construct_scope
from kgbuild.frontend.fortran.keywords import jump_targets, split_assignment
from kgbuild.frontend.fortran.naming import operand_text
from kgbuild.frontend.fortran.symbols import Scope, Symbol
from kgbuild.frontend.fortran.text import (
    NAME,
    SyntaxFault,
    group_end,
    keyword_and_value,
    names_in,
    split,
    take_group,
)
from kgbuild.frontend.fortran.tree import Node, Unit, walk

# Without blanks, these run into the name that follows them.
_GLUED = re.compile(
    r"call|goto|return|errorstop|stop|print\d*|read\d*|rewind|backspace|endfile|flush|pause"
)
_IMPLIED_DO_START = re.compile(r"(?<![\w$])\((?!/)")
_SHARED = ("dummy", "result", "common", "equivalence", "target", "pointer", "asynchronous")


def _free_names(text: str) -> set[str]:
    """Leaves out the variables of implied DO loops, inside those loops."""
    found = _IMPLIED_DO_START.search(text)
    if not found or "=" not in text:
        return names_in(text)
    try:
        end = group_end(text, found.start())
    except SyntaxFault:  # as in a FORMAT with Hollerith text
        return names_in(text)
    parts = split(text[found.end() : end - 1])
    controls = [n for n, part in enumerate(parts[:-1]) if n and keyword_and_value(part)[0]]
    names = _free_names(",".join(parts[: controls[0]] if controls else parts))
    if controls:
        variable, first = keyword_and_value(parts[controls[0]])
        names = (names - {variable}) | _free_names(",".join([first, *parts[controls[0] + 1 :]]))
    return names | _free_names(f"{text[: found.start()]},{text[end:]}")


def _indices(node: Node) -> set[str]:
    """The variables that a FORALL or DO CONCURRENT has of its own."""
    found = re.match(r"(forall|do\d*,?concurrent)(?=\()", node.text)
    if not found or node.kind == "assignment":
        return set()
    controls = split(split(take_group(node.text[found.end() :])[0], "::")[-1])
    return {name for name, _ in map(keyword_and_value, controls) if name}


def _openmp_private(body: list[Node]) -> dict[Node, set[str]]:
    """For each statement under a directive, the names that there stand for a thread's copies."""
    found: dict[Node, set[str]] = {}
    for position, node in enumerate(body):
        if node.kind == "directive":
            governed = body[position + 1 : directives.construct_end(body, position)]
            for each in governed:
                found[each] = found.get(each, set()).union(
                    *directives.private_names(node, governed)
                )
    return found


def mentions(node: Node) -> set[str]:
    """The names in a statement, and for a construct in those that open its branches."""
    texts = [head.text for head, _ in node.branches] or [node.text]
    if node.kind == "do":
        texts = [re.sub(r"^do\d*", "", node.text)]
    elif glued := _GLUED.match(node.text):
        texts.append(node.text[glued.end() :])
    return set().union(*map(_free_names, texts))


def _uses_and_definition(node: Node) -> tuple[set[str], str | None]:
    if node.kind == "assignment":
        target, value = split_assignment(node.text)
        if re.fullmatch(NAME, target):
            return _free_names(value), target
    elif node.counter:
        return names_in(node.text.partition("=")[2]), node.counter
    elif node.kind == "deallocate":
        return names_in(",".join(re.findall(r"\(.*", node.text.partition("(")[2]))), None
    elif node.kind == "directive":
        return names_in(node.text) - directives.clause_names(node, "private"), None
    elif node.kind in ("statement-function", "format"):
        return set(), None
    elif node.kind == "if-statement":
        return names_in(node.text.removesuffix(node.body[0].text)), None
    return mentions(node), None


def _allocation_reads(node: Node, name: str) -> bool:
    items = split(take_group(node.text.removeprefix("allocate"))[0])
    bounds = (item.partition("(")[2] for item in items)
    return "source=" in node.text or any(name in names_in(each) for each in bounds)


def _may_be_static_array(symbol: Symbol) -> bool:
    """Old programs count on these keeping their values between calls."""
    names = names_in(",".join(f"{each.lower},{each.upper}" for each in symbol.bounds))
    scalars = (each for each in map(symbol.scope.find, names) if each and not each.bounds)
    is_automatic = any(each.has("dummy") for each in scalars)
    return bool(symbol.bounds) and not is_automatic and not symbol.has("allocatable")


class Liveness:
    def __init__(self, unit: Unit, scope: Scope, inner: list[Scope], host_names: set[str]) -> None:
        self.unit, self.scope, self.inner, self.host_names = unit, scope, inner, host_names
        self.successors: dict[Node, list[Node]] = {}
        self.following: dict[Node, list[Node]] = {}  # where control goes once a node is done
        self.again: dict[Node, list[Node]] = {}  # and at the end of its body
        self.effects: dict[Node, tuple[set[str], str | None]] = {}

    def _link(
        self, body: list[Node], after: list[Node], around: list[Node], outer_hidden: set[str]
    ) -> None:
        private = _openmp_private(body)
        for position, node in enumerate(body):
            following = self.following[node] = body[position + 1 : position + 2] or after
            starts = [inner[0] for _, inner in node.branches if inner and node.kind != "type"]
            certain = node.kind in ("block", "associate") or (
                node.kind == "if"
                and node.branches[-1][0].kind == "else"
                and len(starts) == len(node.branches)
            )
            self.successors[node] = starts + ([] if certain else following)
            uses, definition = _uses_and_definition(node)
            hidden = outer_hidden | _indices(node) | private.get(node, set())
            is_masked = any(outer.kind.startswith(("where", "forall")) for outer in around)
            self.effects[node] = (
                uses - hidden,
                None if is_masked or definition in hidden else definition,
            )
            if node.kind in NON_EXECUTABLE and not around:
                self.effects[node] = set(), None
            again = following
            if node.kind == "do":
                # A counted loop does not evaluate its header again, but a DO WHILE does.
                again = [*following, *(starts if node.counter else [node])]
            self.again[node] = again
            for _, inner in node.branches:
                self._link(inner, again, [*around, node], hidden)
            if node.kind in ("exit", "cycle"):
                name = node.text.removeprefix(node.kind)
                outer = next(
                    n for n in reversed(around) if (n.name == name if name else n.kind == "do")
                )
                self.successors[node] = (self.following if node.kind == "exit" else self.again)[
                    outer
                ]
            elif node.kind in ("return", "stop") or re.fullmatch(r"goto\d+", node.text):
                self.successors[node] = []

    @cached_property
    def _nodes(self) -> list[Node]:
        self._link(self.unit.body, [], [], set())
        nodes = list(walk(self.unit.body))
        labels: dict[int, list[Node]] = {}
        for node in nodes:
            if node.first.label is not None:
                labels.setdefault(node.first.label, []).append(node)
        for node in nodes:
            targets: Iterable[int] = jump_targets(node.kind, node.text)
            if node.kind == "goto" and not targets:
                targets = labels
            reached = [each for label in targets for each in labels.get(label, [])]
            self.successors[node] = self.successors[node] + reached
        return nodes

    @cached_property
    def _escaping(self) -> set[str]:
        """Names that other code can reach, or that mean something else in some construct."""
        found = set(self.host_names)
        for unit, scope in zip(self.unit.contained, self.inner, strict=True):
            found |= set().union(*map(mentions, walk(unit.body))) - scope.symbols.keys()
        for node in self._nodes:
            if node.kind in ("associate", "select-type"):
                for name, selector in associations(node.text):
                    found |= {name, *names_in(selector)}
            elif node.kind == "block":
                block = construct_scope(node, node, self.scope)
                named = set().union(*map(mentions, walk(node.body)))
                found |= block.symbols.keys() | {
                    n for n in named if any(u.find(n) for u in block.uses)
                }
        return found

    @cached_property
    def _lent(self) -> set[str]:
        """Names that go to a procedure. It may keep an address, as MPI and FFTW do."""

        def is_procedure(name: str) -> bool:
            symbol = self.scope.find(name)
            return not symbol.bounds if symbol else not intrinsics.is_known(name)

        found: set[str] = set()
        for node in self._nodes:
            for head in [head for head, _ in node.branches] or [node]:
                called = set(re.findall(rf"(?<![\w$%])({NAME})\(", operand_text(head)))
                if head.kind == "call" or any(map(is_procedure, called)):
                    found |= names_in(operand_text(head))
        return found

    def _is_read_from(self, starts: list[Node], name: str, ignored: Set[Node]) -> bool:
        seen, pending = set(starts), list(starts)
        while pending:
            node = pending.pop()
            uses, definition = self.effects[node]
            if name in uses and node not in ignored:
                return True
            if definition != name:
                fresh = [each for each in self.successors[node] if each not in seen]
                seen.update(fresh)
                pending += fresh
        return False

    def is_read_outside(self, site: list[Node], name: str, symbol: Symbol) -> bool:
        """Whether other statements may read what the site stores in an array."""
        plain = (n for n in self._nodes if n.kind == "allocate" and not _allocation_reads(n, name))
        return name in self._lent or self.is_live_after(site, name, symbol, {*walk(site), *plain})

    def is_live_after(
        self, site: list[Node], name: str, symbol: Symbol, harmless: Set[Node] = frozenset()
    ) -> bool:
        scope = self.scope
        if symbol.scope.kind == "block" and symbol.category == "variable":
            is_own = not symbol.has("save", *_SHARED)
        else:
            is_own = symbol.scope is scope and symbol.category == "variable"
            is_own = is_own and not symbol.has(*_SHARED) and name not in self._escaping
        if not is_own or any(
            scope.is_marked(name, mark) for mark in ("namelist", "captured", "asynchronous")
        ):
            return True
        if symbol.scope.kind == "block":
            return self._is_read_in_block(site, name)
        # The planner sees for itself whether a loop reads an array's earlier values.
        ignored = set(walk(site)) if symbol.bounds and len(site) == 1 else harmless
        entries = [self._nodes[0], *(node for node in self._nodes if node.kind == "entry")]
        saved = symbol.has("save") or scope.saves_all or scope.options.all_saved
        saved = saved or scope.is_marked(name, "data") or _may_be_static_array(symbol)
        saved = saved or (bool(symbol.bounds) and name in self._lent)
        starts = self.following[site[-1]] + (entries if saved and scope.kind != "program" else [])
        return self._is_read_from(starts, name, ignored)

    def is_read_on_entry(self, name: str) -> bool:
        """Whether a call may look at the value that the one before left in a scalar."""
        is_shared = name in self._escaping or self.scope.marks.get(name, set()) - {"data"}
        entries = [*self._nodes[:1], *(node for node in self._nodes if node.kind == "entry")]
        return bool(is_shared) or self._is_read_from(entries, name, set())

    def _is_read_in_block(self, site: list[Node], name: str) -> bool:
        inside = set(walk(site))
        for node in self._nodes:
            # Of a declaration, only the bounds and kinds can read anything.
            groups = (
                node.text[node.text.find("(") : node.text.rfind(")") + 1]
                if "(" in node.text
                else ""
            )
            names = names_in(groups) if node.kind in NON_EXECUTABLE else mentions(node)
            if name in names and node not in inside:
                return True
        return self._is_read_from(site[:1], name, set())
