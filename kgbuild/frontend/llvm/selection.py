"""Finds the kernels and what they need, and rejects what no GPU can do."""

import re
from dataclasses import dataclass
from functools import cached_property

from kgbuild.frontend.llvm import library, names
from kgbuild.frontend.llvm.reader import GLOBAL, Function, Module, Rejected, Variable, symbol_of

SCALARS = {"i1": 1, "i8": 1, "i16": 2, "i32": 4, "i64": 8, "float": 4, "double": 8}
_IMPOSSIBLE = [
    (re.compile(pattern, re.MULTILINE), what)
    for pattern, what in (
        (r" asm (sideeffect |alignstack |inteldialect |unwind )*\"", "uses inline assembly"),
        (r'^ +(%\S+ = )?(tail )?call [^@\n]* %("[^"]*"|[-\w$.]+)\(', "calls through a pointer"),
        (r"^ +indirectbr ", "jumps through a pointer"),
        (r"= alloca .*, i\d+ %", "has a local array whose size is not a constant"),
        (r"(?<![\w%@.])(x86_fp80|fp128|ppc_fp128)\b", "uses reals of more than 64 bits"),
        (
            r"(= |@llvm\.)(fpto[su]i|[su]itofp)\b.*[ \d.]i(6[5-9]|[7-9]\d|1[01]\d|12[0-8])\b",
            "has a conversion of wide integers other than between i128 and float or double",
        ),
        (r"= va_arg ", "takes a variable number of arguments"),
    )
]


@dataclass(frozen=True)
class Kernel:
    symbol: str
    function: Function

    @property
    def name(self) -> str:
        """By which it is launched."""
        return names.source_name(self.symbol)


def _shown(token: str) -> str:
    return f"'{names.source_name(symbol_of(token))}'"


def is_builtin(entity: Function | Variable) -> bool:
    """A thread's index or the barrier. A body that the source gave it is only a stand-in."""
    symbol = symbol_of(entity.token)
    if not isinstance(entity, Function):
        return False
    if names.is_barrier(symbol):
        if entity.body:  # but not the program's own function of that name, such as a potential
            return entity.result == "void" and not entity.parameters
        return entity.result in ("void", "i32") and entity.parameters in ((), ("...",), ("i32",))
    is_integer = entity.result in ("i16", "i32", "i64") and entity.parameters in ((), ("...",))
    return is_integer and names.index_number(symbol) is not None


def is_shared(entity: Function | Variable) -> bool:
    return isinstance(entity, Variable) and (
        entity.text.removeprefix("external ").startswith("addrspace(3) ")
        or (names.is_shared(symbol_of(entity.token)) and not entity.is_constant)
    )


class Selection:
    def __init__(self, module: Module) -> None:
        self.module = module
        targets = {token: token for token in module.entities} | module.aliases
        defined = {
            symbol_of(token): each
            for token, target in targets.items()
            if isinstance(each := module.entities[target], Function) and each.body
        }
        self.kernels = [Kernel(s, each) for s, each in defined.items() if names.is_kernel(s)]
        self.device_functions = {s: f for s, f in defined.items() if names.is_device_function(s)}
        self._uses: dict[str, list[str]] = {}

    def uses(self, token: str) -> list[str]:
        if token not in self._uses:
            entity = self.module.entities[token]
            found = [] if is_builtin(entity) else GLOBAL.findall(entity.text)
            self._uses[token] = list(dict.fromkeys(found))
        return self._uses[token]

    def reached_from(self, token: str) -> dict[str, str]:
        """Each entity, with its user on a shortest way there. `token` is one if it recurses."""
        users: dict[str, str] = {}
        pending = [token]
        for user in pending:
            fresh = [each for each in self.uses(user) if each not in users]
            users |= dict.fromkeys(fresh, user)
            pending += fresh
        return users

    @cached_property
    def roots(self) -> list[str]:
        functions = (*(each.function for each in self.kernels), *self.device_functions.values())
        return list(dict.fromkeys(each.token for each in functions))

    @cached_property
    def needed(self) -> list[Function | Variable]:
        tokens = {*self.roots}.union(*map(self.reached_from, self.roots))
        return [each for token, each in self.module.entities.items() if token in tokens]

    def check(self) -> None:
        if not self.roots:
            raise Rejected("no function's name ends in _kernel or _device")
        launched_as = [each.name for each in self.kernels]
        for kernel in self.kernels:
            if launched_as.count(kernel.name) > 1:
                raise Rejected(f"two kernels are called '{kernel.name}'", kernel.symbol)
            _check_interface(kernel)
        for root in self.roots:
            users = self.reached_from(root)
            # Functions first: the text of a message is no news beside the call that prints it.
            entities = [self.module.entities[token] for token in (root, *users)]
            for entity in sorted(entities, key=lambda each: isinstance(each, Variable)):
                if problem := _problem(entity):
                    raise self._rejection(root, entity, users, problem)

    def _rejection(
        self, root: str, entity: Function | Variable, users: dict[str, str], problem: str
    ) -> Rejected:
        way = [entity.token]
        while way[0] != root:
            way.insert(0, users[way[0]])
        steps = (
            f"{'calls' if isinstance(self.module.entities[each], Function) else 'uses'}"
            f" {_shown(each)}, which "
            for each in way[1:]
        )
        return Rejected(f"{_shown(root)} {''.join(steps)}{problem}", symbol_of(root))


def _check_interface(kernel: Kernel) -> None:
    function = kernel.function
    if function.result != "void" or " sret(" in function.head:
        raise Rejected(f"'{kernel.name}' returns a value, which a kernel cannot", kernel.symbol)
    for number, type in enumerate(function.parameters, start=1):
        if type not in SCALARS and not type.startswith("ptr"):
            raise Rejected(
                f"parameter {number} of '{kernel.name}' has the type {type};"
                " a kernel takes pointers, integers and reals of up to 64 bits",
                kernel.symbol,
            )


def _problem(entity: Function | Variable) -> str:
    if isinstance(entity, Variable):
        if entity.text.startswith("external "):
            return "is not defined in this file; pass it as an argument"
        if not entity.is_constant and not is_shared(entity):
            return "is a global variable; pass it as an argument, or make it a constant"
        return ""
    if is_builtin(entity):
        return ""
    if entity.body:
        found = (what for pattern, what in _IMPOSSIBLE if pattern.search(entity.body))
        return next((f"{what}, and that cannot run on a GPU" for what in found), "")
    if library.is_native(entity) or library.maths_function(entity):
        return ""
    symbol = symbol_of(entity.token)
    if names.index_number(symbol) is not None:
        return "must take no argument and return an integer"
    if names.is_device_function(symbol):
        return "is not defined in this file; join the files with llvm-link"
    return "cannot run on a GPU"
