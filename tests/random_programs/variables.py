"""The data of one routine: what it is called, where it lives, and the values of each call."""

from collections.abc import Iterable
from dataclasses import dataclass
from random import Random

from .values import LARGE, Value

COUNTERS = ("i", "j", "k", "l")
PACKED = 8000  # how far the induction variable may move, either way
TYPES = {
    **{"i1": "integer(1)", "i2": "integer(2)", "i4": "integer", "i8": "integer(8)"},
    **{"r4": "real", "r8": "real(8)", "c8": "complex(8)"},
}
_WIDE = ("i4", "i4", "i4", "i8", "r8")  # these hold any value exactly
_DUMMIES = ("explicit", "assumed", "strided", "allocatable", "pointer", "sized")
_LOCALS = ("local", "automatic", "heap", "saved")
_STORAGE = (*_DUMMIES, "explicit", "module", "component", "automatic", "member")


@dataclass(frozen=True)
class Variable:
    name: str
    type: str = "i4"
    bounds: tuple[tuple[int, int], ...] = ()
    home: tuple[str, ...] = ()  # the counter that usually goes with each dimension
    storage: str = "local"
    low: int = -LARGE
    high: int = LARGE
    is_printed: bool = True
    shares: str = ""  # the array whose memory it overlaps

    @property
    def is_dummy(self) -> bool:
        return self.storage in _DUMMIES

    @property
    def is_local(self) -> bool:
        return self.storage in _LOCALS

    @property
    def designator(self) -> str:
        return f"state%{self.name}" if self.storage == "component" else self.name

    def part(self, subscripts: Iterable[object]) -> str:
        listed = ", ".join(map(str, subscripts))
        if self.storage == "member":
            return f"{self.name}({listed})%item"
        return f"{self.designator}({listed})"

    def read(self, text: str = "") -> Value:
        text = text or self.designator
        if self.type == "l4":
            return Value(f"merge(1, 0, {text})", 0, 1)
        return Value(text if self.type == "i4" else f"int({text})", self.low, self.high)

    def cast(self, value: Value) -> str:
        """Reals hold whole numbers only, so they are exact in any order."""
        forms = {"i8": "int({}, 8)", "r8": "dble({})", "c8": "cmplx({}, 1, 8)"}
        return forms[self.type].format(value) if self.type in forms else value.operand


class Data:
    def __init__(self, random: Random, with_aliases: bool) -> None:
        self.random = random
        self.rank = random.choice((1, 2, 2, 2, 3, 3))
        self.size = random.choice({1: (40, 300, 2500), 2: (12, 35, 50), 3: (7, 13)}[self.rank])
        self.is_tight = random.random() < 0.15
        self.calls = [self._arguments(number) for number in range(4)]
        self.axes = COUNTERS[: self.rank]
        main = random.choice((*_WIDE, "i4", "c8"))
        self.results = [self._array(name, self.rank, main) for name in "ab"]
        self.results.append(self._array("c", random.randint(1, self.rank)))
        self.results.append(self._array("d", max(1, self.rank - 1)))
        self.inputs = [
            self._array(
                name, rank, random.choice((*_WIDE, "i4", "i1", "i2", "r4")), low=-40, high=40
            )
            for name, rank in (("x", self.rank), ("y", random.randint(1, self.rank)), ("z", 1))
        ]
        if with_aliases:
            self.results[:2] = _overlapping(self.results[0], "b", "pointer")
            self.inputs[:2] = _overlapping(self.inputs[0], "y", "assumed")
        self.index = self._array("idx", 1, "i4", low=1, high=self.size)
        self.work = [self._scratch(name) for name in ("w", "v")]
        self.bins = self._array("h", 1)
        self.packed = Variable("pk", "i4", ((-PACKED - 9, PACKED + 9),), ("p",), "explicit")
        self.temporaries = [self._scalar(name, 0.3) for name in ("t", "u")]
        self.totals = [self._scalar(name, 1, random.choice(_WIDE)) for name in ("s", "r")]
        self.flag = self._scalar("flag", 1, "l4")
        self.place = self._scalar("at", 1)
        self.cursor = self._scalar("q", 0.3, low=1, high=self.size)
        self.induction = self._scalar("p", 0.5, low=-PACKED, high=PACKED)
        self.counters = [Variable(name, is_printed=random.random() < 0.25) for name in COUNTERS]

    @property
    def variables(self) -> list[Variable]:
        arrays = [*self.results, *self.inputs, self.index, *self.work, self.bins, self.packed]
        scalars = [*self.temporaries, *self.totals, self.place, self.cursor, self.induction]
        scalars.append(self.flag)
        return [*arrays, *scalars, *self.counters]

    def argument(self, name: str) -> Value:
        values = [call[name] for call in self.calls]
        return Value(name, min(values), max(values))

    def _arguments(self, call: int) -> dict[str, int]:
        """The first call is a plain one; the others try the edges."""
        size, choice = self.size, self.random.choice
        sizes = (size, size - 1, size - 2)
        if call:
            sizes += (size // 2, 3, 2, 1, 0) if call > 1 else (size // 2,)
        return {
            "n": choice(sizes),
            "m": choice(sizes),
            "lo": choice((1, 2, 3)),
            "off": choice((-2, -1, 0, 1, 2)) if call else 0,
            "far": choice((size // 2, size // 2, size // 2 - 1, 1, 0)),
            "inc": choice((1, 2, 3)) if call else 1,
            "dir": choice((1, -1)),
            "mode": call % 3,
        }

    def _bounds(self, rank: int) -> tuple[tuple[int, int], ...]:
        choice = self.random.choice
        if self.is_tight:
            return ((1, self.size),) * rank
        return tuple(
            (choice((1, 0, -1, -3, -3)), self.size + choice((0, 1, 2, 3, 3))) for _ in range(rank)
        )

    def _array(self, name: str, rank: int, type: str = "", **more: int) -> Variable:
        home = sorted(self.random.sample(self.axes, rank))
        if self.random.random() < 0.2:
            self.random.shuffle(home)
        type = type or self.random.choice(_WIDE)
        storage = self.random.choice(_STORAGE)
        return Variable(name, type, self._bounds(rank), tuple(home), storage, **more)

    def _scratch(self, name: str) -> Variable:
        rank = self.random.choice((1, 1, max(1, self.rank - 1)))
        storage = self.random.choice((*_LOCALS, "local", "explicit", "module"))
        is_printed = storage not in _LOCALS or self.random.random() < 0.3
        return Variable(
            name, "i4", self._bounds(rank), self.axes[:rank], storage, is_printed=is_printed
        )

    def _scalar(self, name: str, printed: float, type: str = "i4", **more: int) -> Variable:
        is_printed = self.random.random() < printed
        storage = self.random.choice(("local", "explicit", "module")) if is_printed else "local"
        return Variable(name, type, storage=storage, is_printed=is_printed, **more)


def _overlapping(first: Variable, name: str, storage: str) -> list[Variable]:
    common = (first.type, first.bounds, first.home, storage, first.low, first.high)
    return [Variable(first.name, *common), Variable(name, *common, shares=first.name)]
