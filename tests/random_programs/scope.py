"""What the generator knows at one place in a routine."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from random import Random
from typing import TypeVar

from .values import MOST_TRIPS, Value
from .variables import PACKED, Data, Variable

Choice = TypeVar("Choice")

# Lines, and blocks between them. A routine stays valid whichever statements are taken out.
Statement = tuple["str | Block", ...]
Block = list[Statement]


@dataclass
class Supplies:
    labels: Iterator[int] = field(default_factory=lambda: iter(range(10, 9999, 10)))
    travel: int = PACKED - 9  # what the induction variable has left


@dataclass(frozen=True)
class Scope:
    random: Random
    data: Data
    features: frozenset[str]
    daring: float  # how often a choice is one that may tie iterations together
    supplies: Supplies = field(default_factory=Supplies)
    counters: Mapping[str, Value] = field(default_factory=dict)  # outermost first
    jumps: tuple[str, ...] = ()  # to the end of an iteration
    exits: tuple[str, ...] = ()
    trips: int = 1
    fresh: tuple[Variable, ...] = ()  # assigned earlier in this iteration
    shape: tuple[Value, ...] = ()  # of the array expression being written
    reads_results: bool = True

    def chance(self, probability: float) -> bool:
        return self.random.random() < probability

    def dares(self) -> bool:
        return self.chance(self.daring)

    def sometimes(self, feature: str, probability: float) -> bool:
        return feature in self.features and self.chance(probability)

    def pick(self, choices: Sequence[Choice]) -> Choice:
        return self.random.choice(choices)

    def weighted(self, weights: Mapping[Choice, float]) -> Choice:
        return self.random.choices(list(weights), list(weights.values()))[0]

    def affords(self, trips: int) -> bool:
        return self.trips * trips <= MOST_TRIPS
