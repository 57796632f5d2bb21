"""Handles programs that tests need and the machine lacks: a failure in CI, or else skips and a summary of them."""

import os
import shutil
import textwrap
from pathlib import Path

import pytest

NEEDS = "Skipped: needs "
AGENTS = "the coding agents"
INSTALLED_BY_MAKE_AGENTS = {AGENTS, "srt"}


def missing(what):
    """Skip the test for want of `what`, except in CI, where everything must be there."""
    if os.environ.get("CI"):
        pytest.fail(f"{what} is needed in CI")
    pytest.skip(f"needs {what}")


def need_program(name):
    return shutil.which(name) or missing(name)


def describe_skips(reasons):
    """A few lines that say how many tests were skipped, what they lack, and how to install it."""
    lacking = {Path(reason.removeprefix(NEEDS).partition(" (")[0]).name for reason in reasons if NEEDS in reason}
    others = {reason.removeprefix("Skipped: ") for reason in reasons if NEEDS not in reason}
    causes = [f"This machine lacks {', '.join(sorted(lacking))}."] if lacking else []
    lines = textwrap.wrap(" ".join([f"Tests skipped: {len(reasons)}.", *causes, *sorted(others)]), 100)
    if lacking - INSTALLED_BY_MAKE_AGENTS:
        lines.append("To install the programs, on Debian or Ubuntu: sudo tests/install-packages")
    if lacking & INSTALLED_BY_MAKE_AGENTS:
        lines.append("To install the coding agents and srt: make agents")
    return [*lines, "To see each skipped test: make test ARGS=-rs"]


def pytest_terminal_summary(terminalreporter):
    if skipped := terminalreporter.stats.get("skipped"):
        terminalreporter.section("skipped")
        for line in describe_skips([report.longrepr[2] for report in skipped]):
            terminalreporter.line(line)
