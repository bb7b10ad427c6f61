"""Adds up the counts of all batches, which may have run in other processes."""

from collections import Counter

import pytest


def pytest_terminal_summary(terminalreporter: pytest.TerminalReporter) -> None:
    totals: Counter[str] = Counter()
    for status in ("passed", "failed"):
        for report in terminalreporter.stats.get(status, ()):
            totals.update(dict(report.user_properties).get("random programs", {}))
    if totals:
        counts = ", ".join(f"{count} {name}" for name, count in totals.items())
        terminalreporter.write_line(f"random programs: {counts}")
