"""What becomes of a site at the link once its launcher is made, in any language."""

from collections.abc import Iterable
from dataclasses import dataclass

from kgbuild.codegen.native import NativeSite
from kgbuild.driver.generation import Generated, generate
from kgbuild.driver.installation import find_libdevice
from kgbuild.driver.linkage import gates_symbol
from kgbuild.driver.settings import parse_options
from kgbuild.registry.linkage import LinkageRecord
from kgbuild.registry.unit import RemarkRecord, SiteRecord
from kgbuild.report import wording
from kgbuild.report.remarks import Verdict
from kgbuild.transform.linked import LinkedPlan


@dataclass(frozen=True)
class Span:
    file: str
    line: int
    end_line: int

    def remark(self, verdict: Verdict, message: str) -> RemarkRecord:
        return RemarkRecord(
            file=self.file,
            line=self.line,
            id=verdict.value,
            message=message,
            end_line=self.end_line,
        )


@dataclass(frozen=True)
class CompletedSite:
    linked: LinkedPlan
    inlined: tuple[str, ...]
    native: NativeSite
    record: SiteRecord
    inner_loops: Iterable[Span]

    def generate(self, unit: LinkageRecord) -> Generated:
        settings = parse_options(unit.settings)
        targets, machines = settings.targets or frozenset(), settings.cuda_architectures or ()
        return generate([self.native], gates_symbol(unit.name), targets, find_libdevice(), machines)

    def remarks(self, head: Span) -> tuple[RemarkRecord, ...]:
        linked, part = self.linked, wording.part_of(head.line)
        message = wording.for_linked_site(
            linked.planned, self.inlined, linked.ruled_out, linked.abandons, linked.presumed
        )
        inner = (loop.remark(Verdict.PART_OF_SITE, part) for loop in self.inner_loops)
        return (head.remark(Verdict.OFFLOADED, message), *inner)
