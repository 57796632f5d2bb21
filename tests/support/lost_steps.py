"""A plugin that fails a test in which Remit puts advice into an f-string, which loses its steps."""

import sys

import pytest

from remit.model.advice import Advice, list_commands

_FOR_A_TERMINAL = ("remit.cli.", "remit.operations.", "remit.server.")


@pytest.fixture(autouse=True)
def _no_lost_steps(monkeypatch):
    lost = set()

    def noting_format(advice, spec):
        caller = sys._getframe(1)
        module = caller.f_globals["__name__"]
        if module.startswith("remit.") and not module.startswith(_FOR_A_TERMINAL) and list_commands(advice):
            lost.add(f"{module}:{caller.f_lineno}")
        return format(str(advice), spec)

    monkeypatch.setattr(Advice, "__format__", noting_format, raising=False)
    yield
    assert not lost, "Join advice with +, or say that plain text is meant with {advice!s}."
