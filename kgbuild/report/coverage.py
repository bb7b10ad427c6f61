"""Turns a file's remarks into loops that each have a status."""

from bisect import bisect_left, bisect_right
from collections import Counter
from collections.abc import Iterable, Set

from kgbuild.registry.unit import RemarkRecord
from kgbuild.report.calls import Outline, is_c_file, with_callers
from kgbuild.report.model import Coverage, File, Loop, Status
from kgbuild.report.remarks import Verdict
from kgbuild.report.sources import Source


def count_loops(loops: Iterable[Loop]) -> Coverage:
    return Coverage.model_validate(Counter(loop.status for loop in loops))


def _loop(remark: RemarkRecord, status: Status) -> Loop:
    end_line = max(remark.end_line, remark.line)
    return Loop(
        line=remark.line, end_line=end_line, status=status, id=remark.id, message=remark.message
    )


def _describe(source: Source, outline: Outline, launches: list[int], inlined: set[str]) -> File:
    remarks = sorted(source.remarks.values(), key=lambda remark: (remark.line, -remark.end_line))
    whole = next((each for each in remarks if each.line == 1 and not each.end_line), None)
    parallel = [each.line for each in remarks if each.id == Verdict.OFFLOADED.value]
    loops: list[Loop] = []
    around: list[Loop] = []
    for remark in (each for each in remarks if each is not whole):
        while around and around[-1].end_line < remark.line:
            around.pop()
        status: Status = "host"
        is_warning = remark.id == Verdict.ENSEMBLE.value and remark.line in parallel
        if remark.id == Verdict.OFFLOADED.value or is_warning:
            status = "parallel"
        elif remark.id == Verdict.PART_OF_SITE.value:
            status = around[-1].status if around else "parallel"
        elif outline.procedure_at(remark.line) in inlined:
            status = "inlined"
        elif any(site.serial for site, _ in source.sites.get(remark.line, ())):
            status = "serial"
        elif remark.id == Verdict.WAITING.value:
            status = "waiting"
        elif bisect_right(launches, remark.end_line) > bisect_left(launches, remark.line):
            status = "outer"
        loops.append(_loop(remark, status))
        around.append(loops[-1])
    return File(
        name=source.name,
        path=str(source.path) if source.is_current else None,
        remark=_loop(whole, "host") if whole else None,
        coverage=count_loops(loops),
        loops=loops,
    )


class Describer:
    def __init__(self, sources: list[Source]) -> None:
        self._outlines = {
            source: Outline(
                source_lines(str(source.path)) if source.is_current else [], is_c_file(source.name)
            )
            for source in sources
        }

    def files(self, idle: Set[tuple[Source, int]] = frozenset()) -> dict[Source, File]:
        """A loop around none but `idle` sites is no outer loop."""
        outlines = self._outlines
        sites = [(s, site) for s in outlines for group in s.sites.values() for site, _ in group]
        inlined = {name for _, site in sites for name in site.inlined}
        active = [(s, site) for s, site in sites if not site.serial and (s, site.line) not in idle]
        launching = with_callers((site.procedure for _, site in active), outlines.values())
        launches = {s: outline.lines_calling(launching) for s, outline in outlines.items()}
        for source, site in active:
            launches[source].append(site.line)
        return {s: _describe(s, outlines[s], sorted(launches[s]), inlined) for s in outlines}


def source_lines(path: str | None) -> list[str]:
    """Empty where the file is not at hand."""
    try:
        with open(path or "", "rb") as opened:
            return [line.decode(errors="replace").rstrip("\r\n") for line in opened]
    except OSError:
        return []
