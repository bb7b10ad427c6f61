"""Completes a waiting site of a C source."""

from kgbuild.driver.c_linkage import interface_digest
from kgbuild.driver.c_port import compiled
from kgbuild.driver.completed_site import CompletedSite, Span
from kgbuild.driver.linkage import launcher_symbol
from kgbuild.frontend.c.interface import interface_of
from kgbuild.frontend.c.linking import linked_outside
from kgbuild.frontend.c.liveness import Liveness
from kgbuild.frontend.c.regions import lower_site
from kgbuild.frontend.c.source import CSource
from kgbuild.frontend.c.tree import Node
from kgbuild.frontend.fortran.calls.library import Library, Source
from kgbuild.registry.linkage import LinkageRecord, WaitingRecord
from kgbuild.report import wording
from kgbuild.report.remarks import Refusal, Verdict
from kgbuild.transform.linked import plan_linked


class CJob:
    def __init__(
        self, record: LinkageRecord, site: WaitingRecord, source: Source, library: Library
    ) -> None:
        assert isinstance(source, CSource)
        self.record, self.site, self.source, self.library = record, site, source, library
        label, start, _, _ = record.statements[site.statement]
        function = source.unit.function(label)
        assert function
        self.head = next(n for n in function.body.walk() if n.is_loop and n.start == start)
        self.interface = interface_of(self.head, function, source.unit, Liveness(function))
        self.span = self._span(self.head)

    def _span(self, node: Node) -> Span:
        text = self.source.unit.text
        return Span(text.file_at(node.start), node.line, text.line_at(node.end))

    def run(self) -> CompletedSite:
        head, site, name = self.head, self.site, self.record.name
        if interface_digest(self.interface) != site.interface:
            raise Refusal(Verdict.CALL, "it was compiled by another version of KernelGen")
        lowered = lower_site(
            self.interface, lambda own: linked_outside(own, self.source, self.library)
        )
        linked = plan_linked(lowered.region)
        if not linked.planned.is_parallel:
            raise wording.why_serial(linked.planned, head.line)
        symbol = launcher_symbol(name, site.gate)
        native, record = compiled(lowered, linked.planned, symbol, site.gate, site.is_forced)
        inner = [self._span(node) for node in head.walk() if node.is_loop and node is not head]
        return CompletedSite(linked, lowered.inlined, native, record, inner)
