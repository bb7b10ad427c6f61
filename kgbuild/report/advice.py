"""Says what keeps a model from being faster, the costliest first."""

from collections.abc import Iterable, Iterator

from kgbuild.report.blame import Charge
from kgbuild.report.model import Advice, File, Loop, Place, Run, Site, Transfer
from kgbuild.report.quantities import comparison, counted, duration, size
from kgbuild.report.remarks import Verdict
from kgbuild.report.remedies import REFUSALS, in_language_of, remedy_for
from kgbuild.report.stacks import RUNTIME

_SMALLEST_SHARE = 0.005  # of the run
_SHORT_LAUNCH, _MANY_LAUNCHES = 10e-6, 1000
_LARGEST_RESULT = 1024  # bytes; more than this in a run is an array


def _advice(place: Place, id: str, seconds: float | None, problem: str, remedy: str) -> Advice:
    remedy = in_language_of(place.file, remedy)
    return Advice(**place.model_dump(), id=id, seconds=seconds, problem=problem, remedy=remedy)


def _sentence(text: str) -> str:
    return f"{text[:1].upper()}{text[1:]}."


def _bytes_moved(transfers: Iterable[Transfer]) -> int:
    return sum(each.to_device_bytes + each.to_host_bytes for each in transfers)


def _with_transfers(charge: Charge) -> str:
    moved = _bytes_moved(charge.transfers)
    return f" It moved {size(moved)}, in {duration(charge.transfer_seconds)}." if moved else ""


def _for_declined_site(site: Site, loop: Loop) -> tuple[str, str, str]:
    if site.refusals * 2 >= site.runs.get("host", 0) > 0 and site.last_refusal in REFUSALS:
        reason, remedy = REFUSALS[site.last_refusal]
        return "refused", f"The host had {counted(site.refusals, 'run')}, as {reason}.", remedy
    if site.abandoned:
        return (
            "abandoned",
            f"{counted(site.abandoned, 'run')} had to be undone and repeated on the host.",
            "Run with KERNELGEN_VERBOSE=1 to see the line. Move what stops the kernel, such as a"
            " check that fails or much output, out of the loop.",
        )
    if site.serial:
        return loop.id, _sentence(loop.message), remedy_for(loop.id)
    return (
        "left-to-host",
        "It has kernels, but some runs were left to the host, as they were small, their data was"
        " there, or the device was not yet open.",
        "Try a larger case, and deal with the host code that uses the same arrays."
        " KERNELGEN_POLICY=always shows what the kernels would do, and `force-loops` in"
        " kernelgen.toml asks for that here alone.",
    )


def _for_transfers_of_site(charge: Charge, run: Run) -> tuple[str, str, str] | None:
    site, moved = charge.site, _bytes_moved(charge.transfers)
    runs = site.device_runs if site else 0
    if not site or moved <= _LARGEST_RESULT * runs or site.compared:
        return None
    if run.evictions:
        return (
            "device-memory",
            f"It moved {size(moved)}, and device memory ran out {counted(run.evictions, 'time')}.",
            "Use more devices or a smaller case, or raise KERNELGEN_MEMORY_LIMIT.",
        )
    if runs > run.profiles and 2 * sum(each.count for each in charge.transfers) >= runs:
        return (
            "copied-arrays",
            f"Its arrays are copied around each launch: {size(moved)} in {counted(runs, 'run')}.",
            "Only large arrays that ported code allocates or declares static can stay on the"
            " device. Allocate these there, rather than on the stack or in C++ or NumPy, and do not"
            " run in copy mode.",
        )
    return (
        "first-upload",
        f"It brought {size(moved)} that the host had set up to the device.",
        "This happens once, so it matters in short runs only. Arrays that are initialised by"
        " offloaded loops need no upload.",
    )


def _explain(charge: Charge, run: Run) -> tuple[str, str, str] | None:
    loop, kinds = charge.loop, {each.kind for each in charge.transfers}
    if loop and charge.site:
        if not run.devices and not charge.site.serial and not charge.site.refusals:
            return None  # part of the advice on the missing device
        if charge.site.compared and not charge.site.runs.get("host"):
            return None  # the cost of comparing
        id, problem, remedy = _for_declined_site(charge.site, loop)
        return id, problem + _with_transfers(charge), remedy
    if loop:
        return loop.id, _sentence(loop.message) + _with_transfers(charge), remedy_for(loop.id)
    if charge.place.where == RUNTIME:
        return None
    if kinds == {"site"} and charge.transfer_seconds > charge.host_seconds:
        return _for_transfers_of_site(charge, run)
    through = f", in {charge.place.through}" if charge.place.through and charge.place.file else ""
    if 3 * charge.transfer_seconds > charge.host_seconds:
        return (
            "host-access",
            f"The host uses arrays that are on the device{through}.{_with_transfers(charge)}",
            "Do this less often, or on a smaller part. Copy what is needed to a small buffer with"
            " an array assignment, or make the work a loop that can be offloaded.",
        )
    return (
        "host-code",
        f"Host code outside any loop that could be offloaded{through}.{_with_transfers(charge)}",
        "If it is input, output or a library, do it less often. If it is your own arithmetic,"
        " build its file with KernelGen, and write it as loops or array statements.",
    )


def _for_kernels(site: Site) -> Iterator[Advice]:
    place, seconds = Place(file=site.file, line=site.line), site.device_seconds
    if site.mismatches:
        problem = f"The kernels and the original loop disagree ({comparison(site)})."
        remedy = (
            "Look for uninitialised variables and subscripts out of bounds. If the loop is right,"
            " exclude its procedure and report it."
        )
        yield _advice(place, "mismatch", None, problem, remedy)
    if not seconds:
        return
    if site.serial and seconds > _SHORT_LAUNCH * site.device_runs:
        problem = "It runs in one device thread, to spare moving its data."
        remedy = "Make its iterations independent; its remark says what ties them."
        yield _advice(place, "serial-kernel", seconds, problem, remedy)
    elif site.launches >= _MANY_LAUNCHES and seconds < _SHORT_LAUNCH * site.launches:
        each = duration(seconds / site.launches)
        problem = f"{site.launches:,} launches of {each} each are too short to fill the device."
        remedy = "Give each more work: a larger case, or the loop around this one offloaded too."
        yield _advice(place, "short-launches", seconds, problem, remedy)
    elif site.local_bytes and site.registers_from == "driver":
        problem = f"Each thread keeps {size(site.local_bytes)} in memory instead of registers."
        remedy = "Split the loop, or make its private arrays smaller."
        yield _advice(place, "local-memory", seconds, problem, remedy)


def _for_run(run: Run, sites: list[Site]) -> Iterator[Advice]:
    whole = Place(through="the whole program")
    if not run.devices:
        yield _advice(
            whole,
            "no-device",
            sum(site.total_seconds for site in sites if not site.serial and not site.refusals),
            "No GPU was used, so loops that have kernels ran on the processor.",
            "`kgbuild doctor` checks the driver, and KERNELGEN_VERBOSE=1 says why a run used none."
            " A short run does not open one.",
        )
    yield _advice(
        whole,
        "start-up",
        run.loading_seconds,
        "Opening the device and compiling kernels for it.",
        "This happens once in a run, and drivers keep compiled kernels for the next. For CUDA,"
        " build with -Wk,--cuda-architecture= to embed machine code.",
    )


def advice_from_run(run: Run, sites: list[Site], charges: Iterable[Charge]) -> list[Advice]:
    """A wrong result comes before any cost."""
    found = [*_for_run(run, sites), *(each for site in sites for each in _for_kernels(site))]
    for charge in charges:
        if explained := _explain(charge, run):
            seconds = charge.host_seconds + charge.transfer_seconds
            found.append(_advice(charge.place, explained[0], seconds, *explained[1:]))
    kept = (a for a in found if a.seconds is None or a.seconds > _SMALLEST_SHARE * run.seconds)
    return sorted(kept, key=lambda each: (each.seconds is not None, -(each.seconds or 0)))


def advice_from_build(files: Iterable[File]) -> list[Advice]:
    """Without times, whole files come first, and then the deepest and longest nests."""
    harmless = {each.value for each in (Verdict.TOO_SMALL, Verdict.FOLLOWS_DATA, Verdict.EXCLUDED)}
    ranked: list[tuple[list[float], str, Loop]] = []
    for file in files:
        ranked += [([float("inf")], file.name, file.remark)] if file.remark else []
        nest: list[Loop] = []
        for loop in (each for each in file.loops if each.status in ("serial", "waiting", "host")):
            while nest and nest[-1].end_line < loop.line:
                nest.pop()
            if not nest:
                ranked.append(([1, loop.end_line - loop.line], file.name, loop))
            nest.append(loop)
            ranked[-1][0][0] = max(ranked[-1][0][0], len(nest))
    ranked.sort(key=lambda entry: entry[0], reverse=True)
    return [
        _advice(
            Place(file=name, line=loop.line),
            loop.id,
            None,
            _sentence(loop.message),
            remedy_for(loop.id),
        )
        for _, name, loop in ranked
        if loop.id not in harmless
    ]
