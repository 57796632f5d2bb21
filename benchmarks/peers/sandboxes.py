"""Other projects' sandboxes, each set to let a command read `work` and write `work/out`."""

import json
import subprocess
import sys
from importlib.metadata import version
from pathlib import Path

import nono_py

from benchmarks.subjects import SYSTEM_PATH
from tests.engines.acp.real import INSTALLED

NONO, SRT = f"nono-py {version('nono-py')}", "sandbox-runtime 0.0.78"
SRT_PATH = f"{SYSTEM_PATH}:{INSTALLED}/bin"


def install_srt() -> None:
    subprocess.run([Path(__file__).parents[2] / "tests/engines/acp/install", INSTALLED], stdout=sys.stderr, check=True)


def srt_prefix(work: Path) -> tuple[str | Path, ...]:
    files = {"denyRead": [], "allowWrite": [str(work / "out")], "denyWrite": []}
    settings = {"filesystem": files, "network": {"allowedDomains": [], "deniedDomains": []}}
    settings["ripgrep"] = {"command": "/bin/true"}  # which it would only use to look for files to protect
    (file := work / "srt.json").write_text(json.dumps(settings))
    return INSTALLED / "bin/srt", "--settings", file, "--"


def nono_rights(work: Path) -> nono_py.CapabilitySet:
    rights = nono_py.CapabilitySet()
    for folder in ("/usr", "/etc", "/proc", str(work)):
        rights.allow_path(folder, nono_py.AccessMode.READ)
    for folder in ("/dev", str(work / "out")):
        rights.allow_path(folder, nono_py.AccessMode.READ_WRITE)
    return rights
