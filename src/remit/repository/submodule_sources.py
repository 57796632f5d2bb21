"""Reads which submodules a commit has, and where each is to be fetched from."""

import os
import posixpath
import re
from typing import NamedTuple
from urllib.parse import urlsplit

from remit.model.errors import BadInput
from remit.model.repository import GITHUB_PREFIX, Repository, is_path, parse_address
from remit.model.request import Request
from remit.repository.errors import RepositoryUnreachable
from remit.repository.git import Git, GitFailed
from remit.sandbox.policy.paths import is_within_any

_ADDRESS = re.compile(r"(?P<start>(?:[a-z]+://)?(?:[^/@]*@)?(?P<host>\[[^/]+\]|[^/:]+)(?::\d+/|[:/]))(?P<path>.+)")


class Submodule(NamedTuple):
    """A submodule as a commit has it: `name` and `url` are from `.gitmodules`."""

    name: str
    path: str
    url: str
    commit: str


def list_submodules(git: Git, revision: str) -> list[Submodule]:
    """Return the submodules that `git clone --recurse-submodules` would check out."""
    try:
        listed = git("config", "--no-includes", "--null", "--list", "--blob", f"{revision}:.gitmodules")
    except GitFailed:
        return []
    settings = {key: value for key, _, value in (entry.partition("\n") for entry in listed.split("\0"))}
    entries = (entry.partition("\t") for entry in git("ls-tree", "-r", "-d", "-z", revision).split("\0"))
    commits = {path: about.split()[2] for about, _, path in entries if about.startswith("160000")}
    names = (key[len("submodule.") : -len(".url")] for key in settings if re.fullmatch(r"submodule\..+\.url", key))
    found = {
        path: Submodule(name, path, settings[f"submodule.{name}.url"], commits[path])
        for name in names
        if (path := settings.get(f"submodule.{name}.path", "").rstrip("/")) in commits
        if settings.get(f"submodule.{name}.update") != "none"
    }
    return list(found.values())


def locate_submodule(submodule: Submodule, parent: Repository, parent_url: str, request: Request) -> Repository:
    """Return the repository that a submodule is fetched from. Raises RepositoryUnreachable for a bad address."""
    if parent.is_local and os.path.lexists(f"{parent.source}/{submodule.path}/.git"):
        return Repository(f"{parent.source}/{submodule.path}")
    url = submodule.url.strip().removeprefix("file://")
    if url.startswith(("./", "../")):
        start = "" if parent.is_local or not (parts := _ADDRESS.fullmatch(parent_url)) else parts["start"]
        url = start + posixpath.normpath(f"{parent_url.removeprefix(start)}/{url}")
    if is_path(url):
        return _locate_folder(url, parent, request)
    parts = _ADDRESS.fullmatch(url)
    try:
        if request.github and parts and _is_on_github(url, parts["host"], request.github.url):
            return Repository(parse_address(GITHUB_PREFIX + "/".join(parts["path"].strip("/").split("/")[-2:])))
        if not url.lower().startswith(GITHUB_PREFIX):  # to git, that is a host's name
            return Repository(parse_address(url))
    except BadInput as error:
        raise RepositoryUnreachable(f"Its address is not accepted: {error.message}") from error
    raise RepositoryUnreachable("Its address is not accepted.")


def _is_on_github(url: str, host: str, github_url: str) -> bool:
    """Whether an address is on the task's GitHub. One for SSH counts, and is fetched with the token all the same."""
    if url.lower().startswith(("http://", "https://")):
        return url.lower().startswith(f"{github_url}/")
    return host.lower() == urlsplit(github_url).hostname


def _locate_folder(path: str, parent: Repository, request: Request) -> Repository:
    """Accept a folder only in or beside its parent's, or where the run may read: nobody has reviewed its address."""
    if not (parent.is_local and os.path.isabs(path)):
        raise RepositoryUnreachable("Its address is a folder, which only a repository on this machine may name.")
    real, granted = os.path.realpath(path), request.authority.permissions
    is_beside = os.path.dirname(real) == os.path.dirname(parent.source)
    if not (is_beside or granted.unconfined or is_within_any(real, (parent.source, *granted.read, *granted.write))):
        raise RepositoryUnreachable(
            f"The task may not read {real}. Grant that, or run `git submodule update --init` in {parent.source}."
        )
    return Repository(real)
