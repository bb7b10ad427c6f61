"""What names mean: symbols, and the scopes that hold them."""

from __future__ import annotations

from collections.abc import Callable, Mapping
from dataclasses import dataclass, field

from kgbuild.frontend.fortran.options import FortranOptions
from kgbuild.ir.nodes import Const


@dataclass(frozen=True)
class TypeSpec:
    base: str  # integer, real, complex, logical, character, derived or unknown
    kind: str = ""  # an expression in the symbol's scope; a derived type's name
    # For a type that no scope need name, as when it comes with an imported variable.
    definition: Callable[[], Symbol] | None = None


@dataclass(frozen=True)
class Bounds:
    """As written. `upper` is empty for an assumed or deferred shape, and `*` for a size."""

    lower: str
    upper: str


@dataclass(eq=False)
class Symbol:
    name: str
    scope: Scope
    # variable, parameter, procedure, statement-function, type, associate or other
    category: str = "variable"
    type: TypeSpec | None = None  # None: implicit
    bounds: tuple[Bounds, ...] = ()
    attributes: set[str] = field(default_factory=set)
    # A parameter's value, a statement function's body or an associate name's selector.
    definition: str = ""
    constant: Const | None = None  # where a module file gives it
    members: dict[str, Symbol] = field(default_factory=dict)  # components, or dummy arguments
    parent_type: TypeSpec | None = None

    def declared_type(self) -> tuple[TypeSpec, Scope]:
        """With the scope in which its kind is to be read."""
        return (self.type, self.scope) if self.type else self.scope.implicit_type(self.name)

    def has(self, *attributes: str) -> bool:
        return not self.attributes.isdisjoint(attributes)


@dataclass(frozen=True)
class Use:
    symbols: Mapping[str, Symbol]
    renames: dict[str, str]  # local name to the module's
    only: bool

    def find(self, name: str) -> Symbol | None:
        if name in self.renames:
            return self.symbols.get(self.renames[name])
        if self.only or name in self.renames.values():
            return None
        return self.symbols.get(name)


@dataclass(eq=False)
class Scope:
    kind: str  # a unit's kind, or block, associate or imported
    options: FortranOptions
    parent: Scope | None = None
    symbols: dict[str, Symbol] = field(default_factory=dict)
    uses: list[Use] = field(default_factory=list)
    implicit: dict[str, TypeSpec] = field(default_factory=dict)
    # Attributes that a statement can give to a name from another scope, without hiding it.
    marks: dict[str, set[str]] = field(default_factory=dict)
    saves_all: bool = False
    defines_assignment: bool = False
    is_implicit_none: bool = False
    problem: str = ""  # why the names here cannot be trusted

    def declare(self, name: str) -> Symbol:
        return self.symbols.setdefault(name, Symbol(name, self))

    def find(self, name: str) -> Symbol | None:
        if name in self.symbols:
            return self.symbols[name]
        for use in self.uses:
            if symbol := use.find(name):
                return symbol
        return self.parent.find(name) if self.parent else None

    def chain(self) -> list[Scope]:
        return [self, *(self.parent.chain() if self.parent else [])]

    def is_marked(self, name: str, mark: str) -> bool:
        return any(mark in scope.marks.get(name, ()) for scope in self.chain())

    @property
    def procedure(self) -> Scope:
        return next(scope for scope in self.chain() if scope.kind not in ("block", "associate"))

    def implicit_type(self, name: str) -> tuple[TypeSpec, Scope]:
        for scope in self.chain():
            if name[0] in scope.implicit:
                return scope.implicit[name[0]], scope
        return TypeSpec("integer" if name[0] in "ijklmn" else "real"), self


def type_key(name: str) -> str:
    """Types have names of their own, as a generic procedure can share theirs."""
    return name.capitalize()
