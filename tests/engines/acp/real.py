"""The four real agents: where they are installed, and what their models call their tools."""

import os
from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path

from tests.support.model_server import Call, call

INSTALLED = Path(os.environ.get("REMIT_TEST_AGENTS") or Path(__file__).parents[3] / ".venv" / "agents").absolute()


@dataclass(frozen=True)
class Real:
    """One real coding agent: its API, its model, and how a model calls its tools."""

    name: str
    api: str
    model: str
    shell: Callable[[str], Call]
    write: Callable[[str, str], Call]
    remit: Callable[..., Call]
    """A call of `finish` or `ask`."""


def _patch(path, text):
    return f"apply_patch <<'END'\n*** Begin Patch\n*** Add File: {path}\n+{text}\n*** End Patch\nEND"


AGENTS = (
    Real(
        "claude-code",
        "anthropic",
        "claude-sonnet-5-5",
        lambda command: call("Bash", command=command),
        lambda path, text: call("Write", file_path=path, content=text),
        lambda tool, **given: call(f"mcp__remit__{tool}", **given),
    ),
    Real(
        "codex",
        "openai-responses",
        "scripted-coder",
        lambda command: call("exec_command", cmd=command, yield_time_ms=30_000),
        lambda path, text: call("exec_command", cmd=_patch(path, text)),
        lambda tool, **given: Call(tool, given, namespace="mcp__remit"),
    ),
    Real(
        "gemini",
        "google",
        "gemini-3.8-flash",
        lambda command: call("run_shell_command", command=command),
        lambda path, text: call("write_file", file_path=path, content=text),
        lambda tool, **given: call(f"mcp_remit_{tool}", **given),
    ),
    Real(
        "opencode",
        "openai-chat",
        "scripted-coder",
        lambda command: call("bash", command=command, description="A command."),
        lambda path, text: call("write", filePath=path, content=text),
        lambda tool, **given: call(f"remit_{tool}", **given),
    ),
)


def script(agent, *steps):
    """For the granted model. An agent asks its helpers at times of its own, and they take no step."""
    left = list(steps)

    def step(request):
        if request.model != agent.model:
            return '{"title": "A task"}'
        taken = left.pop(0) if left[1:] else left[0]
        return taken(request) if callable(taken) else taken

    return step
