"""Finds neighbouring sites that can share a launch, and makes one more site of them all.

The members stay sites. They run, each alone, whenever the joined site declines for any reason.
"""

from collections.abc import Iterator
from dataclasses import dataclass, field, replace

from kgbuild.analysis import effects
from kgbuild.frontend.fortran.choices import Chosen
from kgbuild.frontend.fortran.host_check import jumps_out
from kgbuild.frontend.fortran.procedures import Procedure
from kgbuild.frontend.fortran.regions import lower_region
from kgbuild.frontend.fortran.sites import Contain, Planner, Selection, Site
from kgbuild.frontend.fortran.succession import has_only_own_scalars, touches_no_array
from kgbuild.frontend.fortran.tree import Node, walk
from kgbuild.ir.nodes import Array, Dim, Expr, Kernel, Var
from kgbuild.ir.site import Planned
from kgbuild.ir.walk import kernels, rename_arrays, substitute, substitute_body
from kgbuild.transform.joining import as_launches, join, plain_steps


@dataclass(frozen=True)
class Join:
    members: list[Site]
    is_for_devices: bool
    unstored: tuple[Array, ...]  # temporaries that its kernel keeps in registers


@dataclass
class _Run:
    """Sites in a row. Their kernels share one set of variables, to foretell what can be joined."""

    sites: list[Site] = field(default_factory=list)
    kernels: list[Kernel] = field(default_factory=list)
    known: set[Var] = field(default_factory=set)
    results: set[str] = field(default_factory=set)  # scalars that they compute
    inputs: dict[object, Var] = field(default_factory=dict)
    arrays: dict[str, Array] = field(default_factory=dict)

    def add(self, site: Site, kernel: Kernel, known: frozenset[Var]) -> None:
        lowered, host = site.lowered, site.lowered.host
        keys: dict[object, Var] = {key: word.variable for key, word in host.words.items()}
        keys |= {text: lowered.incoming[each.variables[0]] for text, each in host.scalars.items()}
        names: dict[Var, Expr] = {v: self.inputs.setdefault(key, v) for key, v in keys.items()}
        arrays = {
            each.array: self.arrays.setdefault(text, _renamed(each.array, names))
            for text, each in host.arrays.items()
        }
        (common,) = rename_arrays(substitute_body((kernel,), names), arrays)
        assert isinstance(common, Kernel)
        self.sites.append(site)
        self.kernels.append(common)
        self.known |= known
        outputs = site.planned.plan.outputs
        self.results |= {t for t, s in host.scalars.items() if not outputs.isdisjoint(s.variables)}

    @property
    def has_reductions(self) -> bool:
        return any(kernel.reductions for kernel in self.kernels)

    def feeds(self, site: Site) -> bool:
        """Final counters, which come by formula, matter only if a kernel reads them."""
        lowered, body = site.lowered, site.planned.plan.variants[0].body
        used = effects.read(body if self.has_reductions else kernels(body))
        scalars = (each for text, each in lowered.host.scalars.items() if text in self.results)
        return any(lowered.incoming[each.variables[0]] in used for each in scalars)

    def groups(self) -> Iterator[list[Site]]:
        start = 0
        for launch in as_launches(self.kernels, self.known) if self.sites[1:] else ():
            members, start = (
                self.sites[start : start + len(launch.parts)],
                start + len(launch.parts),
            )
            if members[1:] and any(member.planned.is_parallel for member in members):
                yield members


def _renamed(array: Array, names: dict[Var, Expr]) -> Array:
    dims = (
        Dim(substitute(d.lower, names), d.extent and substitute(d.extent, names), d.stride)
        for d in array.dims
    )
    return replace(array, dims=tuple(dims))


def _is_cheap_scalar_code(node: Node, site: Site) -> bool:
    """Which a launcher computes to the same bits as the host."""
    is_cheap = node.first.label is None and "**" not in node.text
    return is_cheap and touches_no_array(node, site.lowered.scope)


class _Joiner:
    def __init__(
        self, selection: Selection, planner: Planner, chosen: Chosen, contain: Contain
    ) -> None:
        self.selection, self.planner, self.chosen, self.contain = (
            selection,
            planner,
            chosen,
            contain,
        )
        self.joins: dict[Site, Join] = {}
        compiled = (site for site in selection.sites if not site.is_waiting and not site.hoisted)
        self.starts = {site.lowered.nodes[0]: site for site in compiled}
        self.places = {
            site.hoisted.owner if site.hoisted else site.head for site in selection.sites
        }

    def may_be_member(self, site: Site) -> bool:
        nodes = site.lowered.nodes
        inner = set(walk(nodes)) - {site.head}
        return (
            not site.is_goto_loop
            and not jumps_out(nodes)
            and not any(node.kind == "directive" for node in walk(nodes))
            and self.places.isdisjoint(inner)
        )

    def can_extend(self, run: _Run, site: Site) -> bool:
        forced = [self.chosen.forces(each.lowered.nodes) for each in (run.sites[0], site)]
        return site.head.first.label is None and forced[0] == forced[1] and not run.feeds(site)

    def body(self, nodes: list[Node], procedure: Procedure) -> None:
        runs, position = [_Run()], 0
        while position < len(nodes):
            node, run = nodes[position], runs[-1]
            site = self.starts.get(node)
            position += len(site.lowered.nodes) if site else 1
            steps = site and self.may_be_member(site) and plain_steps(site.planned.plan)
            if site and steps and len(steps.kernels) == 1:
                if run.sites and not self.can_extend(run, site):
                    runs.append(_Run())
                runs[-1].add(site, steps.kernels[0], steps.known)
            elif run.sites and (
                site
                or node in self.chosen.excluded
                or run.has_reductions
                or not _is_cheap_scalar_code(node, run.sites[0])
            ):
                runs.append(_Run())
            for _, inner in () if site else node.branches:
                self.body(inner, procedure)
        for members in (group for run in runs for group in run.groups()):
            first, last = members[0].lowered.nodes[0], members[-1].lowered.nodes[-1]
            try:
                self.join(members, nodes[nodes.index(first) : nodes.index(last) + 1], procedure)
            except Exception as error:
                self.contain(error)

    def join(self, members: list[Site], nodes: list[Node], procedure: Procedure) -> None:
        first, last, liveness = members[0], members[-1], procedure.liveness
        lowered = lower_region(nodes, first.lowered.scope, liveness, self.chosen.formulas, None)
        plain = {each.array: each for text, each in lowered.host.arrays.items() if "%" not in text}

        def is_dead(array: Array) -> bool:
            own = None if array.may_alias else plain.get(array)
            return bool(own and not liveness.is_read_outside(nodes, own.name, own.root))

        if not (joined := join(self.planner(lowered.region, False).plan, is_dead)):
            return
        planned = Planned(joined.plan, {})
        site = Site(lowered, planned, first.procedure, last.sharing_terminal)
        sites, predecessors = self.selection.sites, self.selection.predecessors
        sites.insert(sites.index(first), site)
        self.joins[site] = Join(members, joined.is_for_devices, joined.unstored)
        # Its host code runs before the first member's, which is what would fetch earlier results.
        if joined.plan.preloads or not has_only_own_scalars(lowered):
            predecessors.pop(first, None)


def join_neighbours(
    selection: Selection,
    procedures: list[Procedure],
    planner: Planner,
    chosen: Chosen,
    contain: Contain,
) -> dict[Site, Join]:
    """Adds each joined site to the selection, just before its members."""
    joiner = _Joiner(selection, planner, chosen, contain)
    for procedure in procedures:
        options = procedure.scope.options
        # Each check belongs to one statement, and must see the arrays as they are just before it.
        if not (options.checks_host_code or options.checks_floats):
            joiner.body(procedure.unit.body, procedure)
    return joiner.joins
