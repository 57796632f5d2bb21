"""Our sandboxes and others, spawned with nothing around them: no store, no observer, no planning."""

import os
import subprocess
import threading
import time
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import nono_py
from py_landlock import get_abi_version, restrict_self

from benchmarks.measures import BURST_TASKS, WORKERS
from benchmarks.peers.sandboxes import SRT_PATH, nono_rights, srt_prefix
from benchmarks.subjects import SYSTEM_PATH
from remit.home import Home
from remit.model.access.permissions import Permissions
from remit.model.confinement import Confinement
from remit.model.request import Authority
from remit.runfiles.scratch import Scratch
from remit.runfiles.task_temp import TaskTemp
from remit.sandbox.choose import choose_sandbox
from remit.sandbox.linux.launcher import kernel
from remit.sandbox.linux.mounts import MountKind, plan_mounts
from remit.sandbox.linux.ruleset import LandlockRuleset
from remit.sandbox.linux.seccomp import compile_deny_filter
from remit.sandbox.policy.path_rules import PathRules
from remit.sandbox.port import private_temp_mounts
from remit.sandbox.processes import libc

_ISOLATION = "--unshare-user --unshare-pid --unshare-ipc --unshare-net --die-with-parent --new-session --cap-drop ALL"


def rate(folder: Path, sandbox: str | None) -> float:
    return _time(_confined(folder, sandbox) if sandbox else lambda: subprocess.call(["/bin/true"]), BURST_TASKS)


def nono_rate(folder: Path) -> float:
    (folder / "out").mkdir()
    rights = nono_rights(folder)
    return _time(lambda: nono_py.sandboxed_exec(rights, ["/bin/true"], str(folder)).exit_code, BURST_TASKS)


def srt_rate(folder: Path) -> float:
    (folder / "out").mkdir()
    argv = [*srt_prefix(folder), "/bin/true"]
    return _time(lambda: subprocess.call(argv, cwd=folder, env={"PATH": SRT_PATH, "HOME": str(folder)}), 2 * WORKERS)


def _time(spawn: Callable[[], int], count: int) -> float:
    started = time.perf_counter()
    with ThreadPoolExecutor(WORKERS) as pool:
        if any(pool.map(lambda _: spawn(), range(count))):
            raise SystemExit("A bare start failed.")
    return count / (time.perf_counter() - started)


def _confined(folder: Path, sandbox: str) -> Callable[[], int]:
    (home := Home(folder / "home")).create()
    (work := folder / "work").mkdir()
    (scratch := Scratch(home, "run")).create()
    os.mkdir(notes := home.notes("task"))
    authority = Authority(Permissions(), SYSTEM_PATH, (), str(Path.home()))
    (own := TaskTemp(home.task_temp("task"))).open()
    own_temp = private_temp_mounts(choose_sandbox(sandbox), own.temp, own.shared_memory)
    private = (scratch.root, notes, own.cache)
    path_rules = PathRules(Confinement(authority, str(work), str(home.root), private, own_temp=own_temp))
    return _bubblewrap(path_rules) if sandbox == "bubblewrap" else _landlock(path_rules)


def _bubblewrap(path_rules: PathRules) -> Callable[[], int]:
    ruleset = LandlockRuleset(path_rules, get_abi_version(), has_mounts=True)
    options = [*_ISOLATION.split(), "--ro-bind", "/", "/"]
    for path, kind in plan_mounts(ruleset).items():
        bind = "--bind" if kind is MountKind.WRITE else "--ro-bind"
        options += ["--tmpfs", path] if kind is MountKind.MASK else [bind, path_rules.view.host_path(path), path]
    options += ["--proc", "/proc"]
    (seccomp := Path(path_rules.remit_home, "filter")).write_bytes(compile_deny_filter(any_host=False, namespaces=True))

    def spawn() -> int:
        with seccomp.open("rb") as file:
            argv = ["bwrap", *options, "--seccomp", str(file.fileno()), "/bin/true"]
            return subprocess.call(argv, pass_fds=[file.fileno()])

    return spawn


def _landlock(path_rules: PathRules) -> Callable[[], int]:
    """Landlock holds one thread and its children, so each start has a thread of its own."""
    rules = LandlockRuleset(path_rules, get_abi_version(), has_mounts=False).create()
    seccomp = compile_deny_filter(any_host=False, namespaces=False)

    def confined(statuses: list[int]) -> None:
        libc.prctl(libc.PR_SET_NO_NEW_PRIVS, 1)
        restrict_self(rules, None)
        kernel.load_filter(seccomp)
        statuses.append(subprocess.call(["/bin/true"]))

    def spawn() -> int:
        statuses: list[int] = []
        (thread := threading.Thread(target=confined, args=(statuses,))).start()
        thread.join()
        return statuses[0]

    return spawn
