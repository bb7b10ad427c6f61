"""The sentences of remarks."""

from kgbuild.analysis import effects
from kgbuild.analysis.coalescing import by_closeness
from kgbuild.analysis.contractions import contraction
from kgbuild.ir.build import source_name
from kgbuild.ir.events import Exit
from kgbuild.ir.nodes import TRUE, Kernel, Space, Store
from kgbuild.ir.site import FRONT, SCAN_STARTS, Planned
from kgbuild.ir.walk import kernels, loops, statements
from kgbuild.report.remarks import Refusal, Verdict

_REDUCTIONS = {
    "add": "sum", "mul": "product", "last": "last value", "lt": "min", "le": "min", "gt": "max",
    "ge": "max", "ne": "parity",
}  # fmt: skip
_OWN = (Space.SCRATCH, Space.THREAD)


def not_offloaded(reason: str) -> str:
    return f"not offloaded: {reason}"


def waiting(reason: str) -> str:
    return f"left to the link, as {reason}"


def why_serial(planned: Planned, line: int, has_inner_sites: bool = False) -> Refusal:
    found = planned.obstacles.get(line)
    refusal = Refusal(*found) if found else Refusal(Verdict.TOO_SMALL, "it has too little work")
    if has_inner_sites:
        return Refusal(
            refusal.verdict, f"{refusal.reason}; the host runs it, and launches what is inside"
        )
    return refusal


def _listed(names: list[str]) -> str:
    return ", ".join(dict.fromkeys(map(source_name, names)))


def _only_prepares(kernel: Kernel) -> bool:
    """Whether its loops are ours, and not the source's."""
    return all(axis.counter.name.startswith("_") for axis in kernel.axes)


def _how(every: list[Kernel]) -> list[str]:
    whole = [k for k in every if k.team or not any(loop.step for loop in loops(k.body))]
    widest = max(whole, key=lambda kernel: (len(kernel.axes), not _only_prepares(kernel)))
    counters = by_closeness((axis.counter for axis in widest.axes), widest.body)
    order = [counter.name.removeprefix("_") for counter in counters]
    count = f"{len(every)} kernels" if every[1:] else "1 kernel"
    axes, first = _listed(order), _listed(order[:1])
    notes = [f"{count}, parallel over {axes}, with {first} on neighbouring threads"]
    if widest.team:
        shared = _listed(
            [
                loop.counter.name
                for loop in loops(widest.body)
                if loop.is_shared and not loop.counter.name.startswith("_element")
            ]
        )
        notes = [
            f"{count}, with a block of threads for each {axes} sharing the loops over {shared}"
        ]
    reductions = dict.fromkeys(r for kernel in every if kernel.axes for r in kernel.reductions)
    for each in reductions:
        operation = _REDUCTIONS.get(each.operation, each.operation.removeprefix("bit_"))
        name = source_name(each.variables[0].name)
        notes.append("a reduction" if name.startswith("_") else f"{operation} in '{name}'")
    notes += ["in tiles where it is large"] if any(map(contraction, whole)) else []
    is_scan = any(array.name.startswith(SCAN_STARTS) for array in effects.stored(whole))
    notes += ["a running total, as a scan"] if is_scan else []
    is_skewed = any(variable.name.startswith(FRONT) for variable in effects.read(whole))
    notes += ["in wavefronts of tiles"] if is_skewed else []
    notes += ["long inner sums shared among threads"] if len(whole) < len(every) else []
    is_ordered = any(array.name.startswith("_terms.") for array in effects.stored(whole))
    notes += ["terms are combined in the order of the source"] if is_ordered else []
    atomic = [s.array.name for s in statements(every) if isinstance(s, Store) and s.combine]
    atomic = [name for name in atomic if not name.startswith("_")]
    scratch = (array.name for array in effects.stored(whole) if array.space in _OWN)
    private = [name for name in scratch if not name.startswith("_")]
    notes += [f"atomic updates of '{_listed(atomic)}'"] if atomic else []
    return notes + ([f"temporaries for '{_listed(private)}'"] if private else [])


def _inlining(inlined: tuple[str, ...]) -> list[str]:
    return [f"inlined '{_listed(list(inlined))}'"] if inlined else []


def for_site(planned: Planned, line: int, inlined: tuple[str, ...] = ()) -> tuple[Verdict, str]:
    if not planned.is_parallel:
        follows = "it runs in one device thread only when that saves fetching its data"
        if found := planned.obstacles.get(line):
            return found[0], f"not offloaded in parallel: {found[1]}; {follows}"
        return Verdict.FOLLOWS_DATA, f"too small for a parallel kernel; {follows}"
    variant = planned.plan.variants[0]
    notes = _how(kernels(variant.body)) + _inlining(inlined)
    if found := planned.obstacles.get(line):
        how = "rescheduled by isl" if variant.is_by_isl else "reordered or split"
        notes.append(f"the loop was {how}, as {found[1]}")
    if planned.plan.is_for_devices:
        notes.append("a processor runs the loops inside it as kernels instead")
    if not variant.is_by_isl and planned.plan.variants[-1].is_by_isl:
        notes.append("rescheduled by isl for values that make its iterations depend on each other")
    elif variant.condition != TRUE:
        notes.append(
            "its iterations are independent for some values only, which is checked at launch"
        )
    return Verdict.OFFLOADED, f"offloaded: {'; '.join(dict.fromkeys(notes))}"


def for_inner_loop(planned: Planned, line: int, site_line: int) -> tuple[Verdict, str]:
    found = None if planned.plan.variants[0].is_by_isl else planned.obstacles.get(line)
    serial = f", serially, as {found[1]}" if found else ""
    return Verdict.PART_OF_SITE, part_of(site_line) + serial


def part_of(site_line: int) -> str:
    return f"offloaded with the loop at line {site_line}"


def for_member(others: list[int], unstored: list[str]) -> str:
    """Follows the remark of a site that shares its launch with those at other lines."""
    lines = f"line{'s' * bool(others[1:])} {', '.join(map(str, others))}"
    lines = lines if others else "the rest of its line"
    return f"; joined with {lines}" + f", with '{_listed(unstored)}' in registers" * bool(unstored)


def for_linked_site(
    planned: Planned,
    inlined: tuple[str, ...],
    ruled_out: tuple[Exit, ...],
    abandons: bool,
    presumed: tuple[str, ...] = (),
) -> str:
    variant, log = planned.plan.variants[0], planned.plan.log
    notes = _how(kernels(variant.body)) + _inlining(inlined)
    notes += ["output is printed afterwards, in order"] if log and log.prints else []
    notes += ["a run that would stop is undone and left to the host"] if abandons else []
    if presumed:
        notes.append(f"so is one that reads '{_listed(list(presumed))}' before it is set")
    notes += [f"the host has the runs in which {each.why.reason}" for each in ruled_out if each.why]
    return f"offloaded: {'; '.join(dict.fromkeys(notes))}"


def for_ensemble(state: list[str], results: list[str], bookkeeping: list[str]) -> str:
    notes = [f"each experiment has its own copy of '{_listed(state)}'"] if state else []
    notes += [f"results are in '{_listed(results)}'"] if results else []
    notes += [f"'{_listed(bookkeeping)}' can pass from one iteration to the next"] * bool(
        bookkeeping
    )
    return f"as an ensemble, {'; '.join(notes) or 'it changes no variable'}"
