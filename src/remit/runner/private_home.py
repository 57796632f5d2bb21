"""A confined run's home is a private folder, which is thrown away. This keeps that from being a surprise."""

import os
from collections.abc import Iterable

from remit.sandbox.paths import entries, outermost, within
from remit.sandbox.reach import Reach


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
