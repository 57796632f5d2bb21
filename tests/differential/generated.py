"""Small scripts that move files about, with grants at random, under the same check as the real jobs.

python -m tests.differential.generated FIRST LAST
"""

import argparse
import random
import subprocess
import sys
from dataclasses import dataclass, replace

from remit.model.rules.watch_history import MANY_CALLS
from tests.differential.check import Fault, check, run_nights_bare
from tests.differential.machine import IN_TMP, OUTSIDE_TMP, Job, Machine
from tests.support import forking

SANDBOXES = ("bubblewrap", "landlock")

_TOPS = ("~/docs", "~/data", "~/out", "~/.hidden", "@SRV@/store")
_LOOSE_FILES = ("~/notes.txt", "~/.state")
_FOLDERS = (*_TOPS, "~/docs/sub")
_FILES = (
    *("~/docs/a.txt", "~/docs/b.csv", "~/docs/.dot", "~/docs/sub/c.txt", "~/data/a.txt", "~/data/d.csv"),
    *("~/out/old.txt", "~/.hidden/e.txt", "@SRV@/store/f.csv", *_LOOSE_FILES),
)
_COMMANDS = (
    *("cp {file} {folder}/", "cp {file} {new_file}", "cp {file} {file}", "cp {glob} {folder}/"),
    *("cp -a {folder} {new_folder}", "cp -r {folder} {folder}/", "cp -al {folder} {new_folder}"),
    *("mv {gone_file} {folder}/", "mv {gone_file} {new_file}", "mv {gone_file} {file}", "mv {glob} {folder}/"),
    *("mv {gone_folder} {new_folder}", "rm {gone_file}", "rm -f {gone_file}", "rm -f {glob}", "rm -rf {gone_folder}"),
    *("mkdir {new_folder}", "mkdir -p {new_folder}", "mkdir -p {folder}", "mkdir -p {new_folder}/deep"),
    *("ln -s {file} {new_file}", "ln -sfn {folder} {new_name}", "ln {file} {new_file}"),
    *("rsync -a {folder}/ {new_folder}/", "rsync -a --delete {folder}/ {folder}/", "rsync -a {file} {folder}/"),
    *("rsync -a --delete {folder} {folder}/", "rsync -a --remove-source-files {folder}/ {folder}/"),
    *("tar -cf {new_name}.tar -C {folder} .", "tar -cf - -C {folder} . | tar -xf - -C {folder}"),
    *("cat {file} > {new_file}", "cat {file} >> {file}", "cat {glob} > {new_file}", "sort < {file} > {file}"),
    *("echo added >> {file}", "echo fresh > {new_file}", ": > {file}", "ls {folder} > {new_file}"),
    *("[ -f {file} ] && cp {file} {folder}/", "[ -d {new_name} ] || echo absent >> {file}"),
    *("cp {file} {folder}/; rm -f {same}", "cp -a {folder} {folder}/; rm -rf {same}"),
)
_ENDINGS = ("", "", "", " || true", " 2>/dev/null", " 2>/dev/null || true")
_BUSY = f"for each in $(seq {MANY_CALLS + 100}); do : > /dev/null; done"


@dataclass(frozen=True)
class Case:
    """A generated script, with its grants and where and how often it runs."""

    lines: tuple
    grants: tuple
    """Pairs of `read` or `write`, and a path."""
    is_inline: bool
    place: str
    nights: int

    def __str__(self):
        form = "inline" if self.is_inline else "in a file"
        grants = ", ".join(map(" ".join, self.grants)) or "no grant"
        return "\n".join([f"# {form}, {self.nights} night(s), home in {self.place}, {grants}", *self.lines])


class _Paths:
    """Fills the blanks of commands. It follows roughly what they make and remove, so that most of them work."""

    def __init__(self, chance):
        self._chance, self._files, self._folders = chance, list(_FILES), list(_FOLDERS)
        self._used, self.made = [], []

    def fill(self, command):
        self._used = []
        return command.format_map(self)

    def __getitem__(self, blank):
        if blank == "same":
            return self._used[0]
        known = self._folders if blank.endswith("folder") else self._files
        if blank == "glob":
            path = f"{self._choose(self._folders)}/{self._chance.choice(('*.txt', '*.csv', '*.*'))}"
        elif blank.startswith("new_"):
            self.made.append(path := self._make_up_name(is_file=blank == "new_file"))
            known += [] if blank == "new_name" else [path]
        else:
            path = self._choose(known)
        if blank.startswith("gone_"):
            for each in (self._files, self._folders):
                each[:] = [other for other in each if not _overlap(other, path) or len(other) < len(path)]
        self._used.append(path)
        return path

    def _choose(self, paths):
        """Never a folder and something in it, since the outcome would hang on the order of its entries."""
        apart = [path for path in paths if not any(_overlap(path, used) for used in self._used)]
        return self._chance.choice(apart or ["~/missing"])

    def _make_up_name(self, *, is_file):
        name = f"new{len(self.made)}{self._chance.choice(('.txt', '')) if is_file else ''}"
        folder = self._choose(self._folders)
        return self._chance.choice([f"{folder}/"] * 4 + ["~/", "~/.", "@TMP@-"]) + name


def _overlap(one, other):
    return f"{one}/".startswith(f"{other}/") or f"{other}/".startswith(f"{one}/")


def generate(seed):
    chance = random.Random(seed)
    paths, is_inline = _Paths(chance), chance.random() < 0.4
    # Inline, a pipeline fails with any of its stages, which is not the sandbox's doing.
    commands = [each for each in _COMMANDS if not (is_inline and " | " in each)]
    lines = [paths.fill(chance.choice(commands)) + chance.choice(_ENDINGS) for _ in range(chance.randint(1, 4))]
    grants = [(chance.choice(("read", "write", "write")), path) for path in _TOPS if chance.random() < 0.6]
    grants += [(chance.choice(("read", "write")), path) for path in (*_LOOSE_FILES, "~") if chance.random() < 0.2]
    # An owner may name what the job will make, if its folder is there.
    to_make = (path for path in paths.made if path.rpartition("/")[0] in ("", "~", *_FOLDERS))
    grants += [("write", path) for path in to_make if chance.random() < 0.2]
    nights = chance.choice((1, 1, 2))
    lines = [_BUSY, *lines] if nights > 1 and chance.random() < 0.3 else lines
    return Case(tuple(lines), tuple(grants), is_inline, chance.choice((IN_TMP, OUTSIDE_TMP)), nights)


def check_case(case, sandbox):
    grant = {kind: [path for its, path in case.grants if its == kind] for kind in ("read", "write")}
    work = {"command" if case.is_inline else "script": "\n".join(case.lines)}
    job = Job(**work, grant=grant, data=" ".join(path.removeprefix("~/") for path in _FILES), nights=case.nights)
    # An inline script stops at its first failure, with or without a sandbox, and so meets one refusal at a time.
    with Machine(job, sandbox, case.place, shell_flags="-ec") as machine:
        check(machine, run_nights_bare(machine), most_repairs=1 + 3 * len(case.lines))


def find_fault(case, sandbox):
    try:
        check_case(case, sandbox)
    except Fault as fault:
        return fault
    return None


def shrink(case, sandbox, fault):
    """A case that has the same kind of fault, and no line, grant or night to spare."""
    smaller = [replace(case, lines=each) for each in _without_one(case.lines) if each]
    smaller += [replace(case, nights=1)] if case.nights > 1 else []
    smaller += [replace(case, grants=each) for each in _without_one(case.grants)]
    for each in smaller:
        if (found := find_fault(each, sandbox)) and found.kind == fault.kind:
            return shrink(each, sandbox, found)
    return case, fault


def _without_one(items):
    return [items[:at] + items[at + 1 :] for at in range(len(items))]


def main():
    parser = argparse.ArgumentParser(description="Check generated scripts, and print each fault at its smallest.")
    parser.add_argument("first", type=int, help="the first seed")
    parser.add_argument("last", type=int, help="the last seed")
    arguments, faults = parser.parse_args(), 0
    subprocess.Popen._execute_child = forking.execute_child
    try:
        for seed in range(arguments.first, arguments.last + 1):
            for sandbox in SANDBOXES:
                if fault := find_fault(case := generate(seed), sandbox):
                    faults += 1
                    print(f"Seed {seed}, on {sandbox}", *shrink(case, sandbox, fault), "", sep="\n", flush=True)
    finally:
        forking.close()
    print(f"Seeds {arguments.first} to {arguments.last}, on both sandboxes: {faults} faults.")
    return 1 if faults else 0


if __name__ == "__main__":
    sys.exit(main())
