"""The Hypothesis strategy for whole routines."""

from dataclasses import dataclass
from random import Random

import hypothesis
from hypothesis import strategies

from .neighbours import neighbours
from .nests import block, time_loop
from .scope import Block, Scope
from .variables import Data

# Each routine has a few of these. With all at once, hardly any nest would be parallel.
FEATURES = (
    *("triangles", "steps", "old loops", "jumps", "odd subscripts", "indirect", "aliases"),
    *("temporaries", "cursor", "work arrays", "inductions", "recurrences"),
    *("reductions", "searches", "scatters", "edges", "time loop"),
    *("sections", "intrinsics", "where", "forall", "concurrent", "constructs"),
)


@dataclass(frozen=True)
class Routine:
    number: int
    data: Data
    body: Block


def _routine(number: int, features: frozenset[str], random: Random) -> Routine:
    data = Data(random, "aliases" in features and random.random() < 0.5)
    scope = Scope(random, data, features, daring=random.choice((0.02, 0.06, 0.12, 0.25)))
    budget = random.choice((1, 2, 3, 5))
    body = [time_loop(scope, budget)] if "time loop" in features else block(scope, budget)
    return Routine(number, data, body)


def draw_neighbours(seed: int, numbers: range) -> list[Routine]:
    routines = []
    for number in numbers:
        random = Random(f"neighbours/{seed}/{number}")
        features = frozenset(name for name in FEATURES if random.random() < 0.15)
        data = Data(random, "aliases" in features)
        scope = Scope(random, data, features, daring=random.choice((0.02, 0.06, 0.12, 0.25)))
        routines.append(Routine(number, data, neighbours(scope)))
    return routines


# Only booleans are drawn. Hypothesis takes some of its integers from the constants of whatever
# modules are loaded, and a seed would then not always give the same routines.
_FEATURE_SETS = strategies.fixed_dictionaries(dict.fromkeys(FEATURES, strategies.booleans())).map(
    lambda switches: [name for name in FEATURES if switches[name]]
)


def draw_routines(seed: int, numbers: range) -> list[Routine]:
    """Routines are gathered rather than tested one by one, so that they can share a build."""
    drawn: list[list[str]] = []

    @hypothesis.seed(f"{seed}/{numbers.start}")
    @hypothesis.settings(
        max_examples=len(numbers) + 1,
        database=None,
        deadline=None,
        phases=[hypothesis.Phase.generate],
        suppress_health_check=list(hypothesis.HealthCheck),
    )
    @hypothesis.given(_FEATURE_SETS)
    def gather(features: list[str]) -> None:
        drawn.append(features)

    gather()
    routines = []
    # The first example is always the empty one.
    for number, features in zip(numbers, drawn[1:], strict=True):
        random = Random(f"{seed}/{number}")
        kept = frozenset(name for name in features if random.random() < 0.7)
        routines.append(_routine(number, kept, random))
    return routines
