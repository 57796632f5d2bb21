"""A confined run's home is a private folder, which is thrown away. This keeps that from being a surprise."""

import os
from collections.abc import Iterable, Iterator
from contextlib import suppress
from itertools import islice

from remit.model.limits import REFUSALS
from remit.model.outcome import Refusal
from remit.sandbox.paths import entries, outermost, parents, within
from remit.sandbox.reach import Reach

_OF_TOOLS = frozenset(
    ("go", "Library", "snap", "node_modules", "perl5", "R", "nltk_data", "scikit_learn_data", "tensorflow_datasets")
)
"""Caches that are not hidden."""


class PrivateHome:
    def __init__(self, folder: str, reach: Reach) -> None:
        self._folder, self._reach = folder, reach
        self._user_home = reach.confinement.authority.user_home
        self._links: set[str] = set()

    def link(self, granted: Iterable[str]) -> None:
        """Makes `~/backups` in a script mean what it does in the grant. Links give no access of their own."""
        reach, user_home = self._reach, self._user_home
        inside = [path for path in granted if path != user_home and within(path, user_home)]
        if reach.may_read(user_home):
            inside += [entry.path for entry in entries(user_home)]
        for path in outermost(each for each in inside if os.path.exists(each) and reach.may_read(each)):
            link = os.path.join(self._folder, os.path.relpath(path, user_home))
            os.makedirs(os.path.dirname(link), exist_ok=True)
            os.symlink(path, link)
            self._links.add(link)

    def lend_git_identity(self, environment: dict[str, str]) -> None:
        """Or git would refuse to commit. It is given as the system's settings, so that any other comes first."""
        own, link = os.path.realpath(f"{self._user_home}/.gitconfig"), f"{self._folder}/.gitconfig"
        if os.path.isfile(own) and self._reach.may_read(own) and not os.path.lexists(link):
            os.symlink(own, link)  # it is often a link itself, and a grant names where that leads
        email = "" if "EMAIL" in environment else "\temail = remit@localhost\n"
        with open(lent := f"{self._folder}/.git-identity", "x") as file:
            file.write(f"[user]\n\tname = Remit\n{email}[include]\n\tpath = /etc/gitconfig\n")
        environment.setdefault("GIT_CONFIG_SYSTEM", lent)

    def losses(self, ours: Iterable[str] = ()) -> tuple[Refusal, ...]:
        """What the run left in sight, once its processes have ended. `ours`: files that Remit put there for it."""
        placed = self._links.union(os.path.normpath(f"{self._folder}/{name}") for name in ours)
        left = () if os.path.islink(self._folder) else islice(self._left_in(self._folder, placed), REFUSALS)
        return tuple(self._loss(path) for path in sorted(left))

    def _left_in(self, folder: str, placed: set[str]) -> Iterator[str]:
        with suppress(OSError), os.scandir(folder) as found:
            for entry in found:
                if entry.name.startswith(".") or (folder == self._folder and entry.name in _OF_TOOLS):
                    continue
                # A link of ours can have been replaced, as `sed -i` and `mv` do.
                if entry.path in placed and (entry.is_symlink() or entry.path not in self._links):
                    continue
                if entry.is_dir(follow_symlinks=False) and any(entry.path in parents(each) for each in placed):
                    yield from self._left_in(entry.path, placed)
                else:
                    yield entry.path

    def _loss(self, path: str) -> Refusal:
        meant = os.path.join(self._user_home, os.path.relpath(path, self._folder))
        allow = self._reach.allowance(meant, write=True, is_folder=os.path.isdir(path) and not os.path.islink(path))
        is_granted = allow in self._reach.confinement.authority.permissions.write
        return Refusal("write", meant, None if is_granted else allow, thrown_away=True)
