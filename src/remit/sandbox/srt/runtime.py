"""Finds the installed sandbox-runtime package, and has it write the command line that confines a command."""

import json
import os
import shlex
import shutil
import subprocess
from collections.abc import Mapping
from dataclasses import dataclass
from typing import Literal, Self

from remit.sandbox.port import SandboxUnavailable

PACKAGE, VERSION = "@anthropic-ai/sandbox-runtime", "0.0.78"
"""Only this version is accepted: what confines a run on macOS is known only from reading the profile that it writes."""
SHELL = "/bin/bash"

_INSTALL = f"with Node 20.11 or later, run `npm install -g {PACKAGE}@{VERSION}`, and have `srt` on Remit's PATH"
_SCRIPT = os.path.join(os.path.dirname(__file__), "wrap.mjs")
_TIMEOUT_SECONDS = 30


@dataclass(frozen=True)
class SrtRuntime:
    """The paths of Node and of the sandbox-runtime package."""

    node: str
    package: str

    @classmethod
    def find(cls) -> Self:
        """Find both through the PATH. Raises SandboxUnavailable if either is missing, or srt's version is wrong."""
        program, node = shutil.which("srt"), shutil.which("node")
        package = os.path.dirname(os.path.dirname(os.path.realpath(program or "/")))
        if not (program and node and (version := _read_version(package))):
            raise SandboxUnavailable(f"sandbox-runtime is not installed: {_INSTALL}.")
        if version != VERSION:
            raise SandboxUnavailable(f"sandbox-runtime is at {version}, and Remit needs {VERSION}: {_INSTALL}.")
        return cls(os.path.abspath(node), package)

    @property
    def code_paths(self) -> tuple[str, ...]:
        """The paths of srt's code. A run that could write there would choose the rules of the next."""
        return os.path.realpath(self.node), self.package

    def wrap(self, system: Literal["Linux", "MacOS"], command: str, parameters: Mapping[str, object]) -> list[str]:
        """Return the command line that runs a shell command in srt's sandbox. Raises OSError."""
        request = {
            "module": f"{self.package}/dist/sandbox/{system.lower()}-sandbox-utils.js",
            "wrapper": f"wrapCommandWithSandbox{system}",
            "parameters": {"command": command, "binShell": SHELL, "needsNetworkRestriction": True, **parameters},
        }
        try:
            # It closes git's settings and the like below its own folder, so that must not be the workspace.
            done = subprocess.run(
                [self.node, _SCRIPT],
                input=json.dumps(request).encode(),
                capture_output=True,
                cwd=self.package,
                env={},
                timeout=_TIMEOUT_SECONDS,
            )
        except subprocess.TimeoutExpired:
            raise OSError(f"Node gave no answer in {_TIMEOUT_SECONDS} s") from None
        if done.returncode or not done.stdout:
            raise OSError(done.stderr.decode(errors="replace").strip()[-500:] or "Node gave no answer")
        return shlex.split(os.fsdecode(done.stdout))


def _read_version(package: str) -> str | None:
    try:
        with open(os.path.join(package, "package.json"), "rb") as file:
            manifest = json.load(file)
        return str(manifest["version"]) if manifest["name"] == PACKAGE else None
    except (OSError, ValueError, LookupError, TypeError):
        return None
