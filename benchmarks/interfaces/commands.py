"""Whole commands on the two stocked homes, with Python's start. Backup and restore come last."""

import shutil
import subprocess
import sys
from functools import partial

from benchmarks.interfaces.stores import TASKS, Stocked
from benchmarks.interfaces.timing import Cost, compare, measure, require

_COMMANDS = (
    *("list", "tree", "tree --run {run}", "export", "check {folder}/work/remit.json", "review report", "runs --failed"),
    *("receipt report", "logs report", "notes report", "inbox", "audit", "doctor", "tick"),
)
_BARE_BACKUP = "sqlite3 home/remit.db '.backup copy.db'; tar c copy.db home/runs home/notes | gzip -1 > bare.tgz"


def rows(stores: list[Stocked]) -> list[str]:
    found = []
    for line in _COMMANDS:
        label = line.replace("{run}", "RUN").partition(" {")[0]
        found += compare(f"`remit {label}`", stores, partial(_remit, line=line), rounds=1)
    return [
        *found,
        *compare("`remit import crontab`", stores, _import, rounds=1),
        *compare("`remit approve --all`", stores, partial(_remit, line="approve --all --yes"), rounds=1),
        *compare("`remit backup`", stores, _back_up, 1, ("sqlite3 and tar", partial(_shell, script=_BARE_BACKUP))),
        *compare("`remit restore`", stores, _restore, 1, ("tar", _unpack)),
    ]


def _remit(store: Stocked, line: str) -> Cost:
    command = [sys.executable, "-m", "remit", *line.format(run=store.run, folder=store.folder).split()]

    def run() -> None:
        done = subprocess.run(command, env=store.remit.variables, capture_output=True, stdin=subprocess.DEVNULL)
        # `doctor` fails for the children that the home was given to fail.
        require(done.returncode == 0 or (line == "doctor" and not done.stderr), done.stdout + done.stderr)

    return measure(run)


def _shell(store: Stocked, script: str) -> Cost:
    return measure(partial(subprocess.run, ["sh", "-ec", script], cwd=store.folder, check=True))


def _import(store: Stocked) -> Cost:
    lines = (f"{n % 60} {n // 60 % 24} 1 * * report --shop {n}\n" for n in range(TASKS * store.scale // 2))
    (store.folder / "crontab").write_text("".join(lines))
    return _remit(store, "import crontab {folder}/crontab")


def _back_up(store: Stocked) -> Cost:
    return _remit(store, "backup {folder}/saved.tgz --yes")


def _restore(store: Stocked) -> Cost:
    return _remit(store, "restore {folder}/saved.tgz --yes")


def _unpack(store: Stocked) -> Cost:
    shutil.rmtree(store.folder / "unpacked", ignore_errors=True)
    return _shell(store, "mkdir unpacked; tar xf saved.tgz -C unpacked; sync -f unpacked")
