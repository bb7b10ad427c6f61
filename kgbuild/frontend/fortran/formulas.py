"""Inlines a source's own small functions of scalars, such as limiters and fluxes, as it compiles.

Their loops then need not wait for the link. Whatever is refused here still does.
"""

from __future__ import annotations

from collections.abc import Collection, Mapping

from kgbuild.frontend.fortran.declarations import NON_EXECUTABLE
from kgbuild.frontend.fortran.expressions import Expressions, Names
from kgbuild.frontend.fortran.keywords import split_assignment
from kgbuild.frontend.fortran.lowering import Lowering
from kgbuild.frontend.fortran.naming import bare_names, used_names
from kgbuild.frontend.fortran.procedures import Procedure
from kgbuild.frontend.fortran.symbols import Scope, Symbol
from kgbuild.frontend.fortran.syntax import Part, Range
from kgbuild.frontend.fortran.text import SyntaxFault
from kgbuild.frontend.fortran.tree import Node, walk
from kgbuild.frontend.fortran.values import Value, convert, scalar, unsupported
from kgbuild.ir.build import const
from kgbuild.report.remarks import Refusal, Verdict

Formulas = Mapping[Symbol, Procedure]

_MOST_STATEMENTS = 2000  # inlined into one site
_KINDS = ("assignment", "if", "if-statement", "select", "continue")
_PLAIN_ATTRIBUTES = {"dummy", "result", "intent(in)", "value"}


def _statements(function: Procedure) -> list[Node]:
    nodes = [node for node in function.unit.body if node.kind not in NON_EXECUTABLE]
    while nodes and nodes[-1].kind == "return":
        nodes.pop()
    return nodes


def _variables(function: Procedure) -> dict[str, Symbol]:
    symbols, used = function.scope.symbols, bare_names(_statements(function))
    return {
        name: symbol
        for name, symbol in symbols.items()
        if symbol.has("dummy", "result") or (symbol.category == "variable" and name in used)
    }


def _is_formula(function: Procedure) -> bool:
    """It changes nothing but plain scalars of its own."""
    if function.unit.kind != "function" or function.contained or function.entries:
        return False
    nodes = list(walk(_statements(function)))
    if not all(node.kind in _KINDS and node.first.label is None for node in nodes):
        return False
    variables = _variables(function)
    own = {name for name, symbol in variables.items() if not symbol.has("dummy")}
    return all(
        symbol.category == "variable"
        and not (symbol.bounds or symbol.attributes - _PLAIN_ATTRIBUTES or function.keeps(symbol))
        and name not in function.scope.marks
        for name, symbol in variables.items()
    ) and all(split_assignment(n.text)[0] in own for n in nodes if n.kind == "assignment")


def find_formulas(procedures: list[Procedure], excluded: Collection[str]) -> Formulas:
    found = {}
    for each in procedures:
        symbol = each.host and each.host.scope.symbols.get(each.unit.name)
        if not symbol or symbol.specifics or symbol.has("separate") or each.scope.problem:
            continue
        if all(owner.unit.name not in excluded for owner in each.chain()) and _is_formula(each):
            found[symbol] = each
    return found


class FormulaExpressions(Expressions):
    def __init__(self, scope: Scope, formulas: Formulas) -> None:
        super().__init__(scope)
        self.formulas, self.statement_count = formulas, 0
        self.inlined: dict[str, None] = {}
        self.callers: list[tuple[Scope, Names]] = []  # the site comes first

    def _call(self, symbol: Symbol, call: Part) -> Value:
        if symbol not in self.formulas:
            return super()._call(symbol, call)
        line, depth = self.code.line, len(self.callers)
        try:
            return self._inline(self.formulas[symbol], call)
        except (Refusal, SyntaxFault):
            raise Refusal(Verdict.CALL, f"it calls '{call.name}'") from None
        finally:
            self.code.line = line
            del self.callers[depth:]

    def _arguments(self, function: Procedure, call: Part) -> dict[str, Value]:
        dummies, given = {each.name: each for each in function.dummies}, {}
        for name, argument in zip(dummies, call.arguments or (), strict=False):
            name = argument.keyword or name
            if isinstance(argument.value, Range) or (value := self.value(argument.value)).rank:
                raise unsupported("an array as an argument")
            if name not in dummies or value.type != self.type_of(dummies[name]):
                raise unsupported("an argument of another type")
            given[name] = scalar(value.type, self.code.pin_scalar(value.at(())))
        return given

    def _check_names(self, function: Procedure, own: Collection[str]) -> None:
        """Host code at the site must be able to pass on whatever else the function names."""
        (scope, names), nodes = self.callers[0], _statements(function)
        bare = bare_names(nodes)
        for name in used_names(nodes).difference(own):
            symbol = function.scope.find(name)
            if symbol is None or symbol.has("intrinsic") or symbol in self.formulas:
                is_known = name not in bare
            elif symbol.category == "parameter" and not symbol.bounds:
                is_known = self._named_constant(symbol, Part(name, None, name)) is not None
            else:
                is_known = False
            if not is_known and (symbol is None or name in names or scope.find(name) is not symbol):
                raise unsupported(f"'{name}', which means something else at the site")
            if not is_known and scope.is_marked(name, "associated"):
                raise unsupported(f"'{name}', which has a second name at the site")

    def _inline(self, function: Procedure, call: Part) -> Value:
        nodes, variables = _statements(function), _variables(function)
        self.statement_count += sum(1 for _ in walk(nodes))
        is_recursive = any(
            scope is function.scope for scope, _ in [*self.callers, (self.scope, {})]
        )
        if is_recursive or self.statement_count > _MOST_STATEMENTS:
            raise unsupported("a function that is recursive, or called too often")
        if not all(self.type_of(symbol).is_supported for symbol in variables.values()):
            raise unsupported("a variable of another type")
        names = self._arguments(function, call)
        self.callers.append((self.scope, self.names))
        self._check_names(function, variables)
        for name, symbol in variables.items():
            if not symbol.has("dummy"):
                value = names[name] = self.new_variable(name, self.type_of(symbol), [])
                assert value.put  # a first value, or it might seem to come from an earlier call
                value.put((), convert(const(0, value.type.ir), value.type))
        with self.within(function.scope, names):
            self.code.emit(*Lowering(self).body(nodes, {}))
        self.inlined[function.unit.name] = None
        result = names[function.results[0].name]
        return scalar(result.type, result.at(()))
