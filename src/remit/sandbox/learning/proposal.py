"""Turns what was seen of a run into permissions that a manifest accepts, with notes for the person who reviews them."""

# ruff: noqa: E402
import sys

assert sys.platform == "linux"

import os
from collections.abc import Collection, Iterable, Iterator
from contextlib import suppress
from itertools import islice

from remit.model.access.hosts import covers_entry, parse_network
from remit.model.access.permissions import Permissions, can_be_created, covers_path, is_pattern
from remit.model.access.sockets import parse_ports
from remit.model.learning import Learned
from remit.model.refusals import is_stamped
from remit.model.text.storable import is_storable
from remit.sandbox.learning.credential_files import find_credential_path
from remit.sandbox.learning.files import PRIVATE_TEMP, FileNeeds
from remit.sandbox.learning.job_text import SpeltOutWrites
from remit.sandbox.learning.network import TOO_MANY_HOSTS
from remit.sandbox.learning.observer import RunObserver
from remit.sandbox.learning.obstacles import CannotLearn, quote_path
from remit.sandbox.learning.path_set import MANY, PathSet
from remit.sandbox.learning.stable_paths import ProposalRules
from remit.sandbox.policy.paths import expand_pattern, is_within, is_within_any, parents

_MOST_HOSTS = 40
_MOST_NAMED = 5


def make_proposal(
    observer: RunObserver, rules: ProposalRules, held: Permissions, spelt_out: SpeltOutWrites, *, has_namespaces: bool
) -> Learned:
    """Propose permissions in place of the unconfined ones that are `held`. Raises CannotLearn.

    `has_namespaces` says whether this machine's sandbox gives a task its own /tmp and loopback.
    """
    files, network = observer.files, observer.network
    files.finish()
    for path in spelt_out.redirections:
        files.record_redirection(path)
    write = _propose_writes(files, rules, has_own_temp=has_namespaces)
    written = PathSet(rules, write)
    read = PathSet(rules, (path for path in files.reads if _can_be_read(path) and not written.covers(path))).summarize()
    own_sockets = () if has_namespaces else network.own_abstract_sockets
    permissions = Permissions(
        read=read,
        write=write,
        network=_propose_hosts(network.list_hosts()),
        sockets=_propose_sockets({*network.sockets, *filter(is_storable, own_sockets)}, rules),
        listen=parse_ports(network.list_ports(has_own_loopback=has_namespaces)),
        processes=observer.sees_processes,
        secrets=held.secrets,
        setup_network=_propose_hosts(network.setup_hosts),
        setup_secrets=held.setup_secrets,
        pull_request=held.pull_request,
    )
    return Learned(permissions, notes=(*_write_notes(observer, rules, permissions, spelt_out), *observer.notes))


def _propose_hosts(hosts: set[str]) -> tuple[str, ...]:
    if len(hosts) > _MOST_HOSTS:
        raise CannotLearn(TOO_MANY_HOSTS)
    return parse_network(host for host in hosts if not covers_entry(list(hosts - {host}), host))


def _propose_writes(files: FileNeeds, rules: ProposalRules, *, has_own_temp: bool) -> tuple[str, ...]:
    paths = list(files.writes)
    # A task has the machine's /tmp if it may have to create something directly in it.
    if not has_own_temp or any(os.path.dirname(path) in PRIVATE_TEMP and not can_be_created(path) for path in paths):
        paths += files.temp_writes
    return PathSet(rules, (_find_grantable_write(path, rules) for path in paths)).summarize()


def _find_grantable_write(path: str, rules: ProposalRules) -> str:
    """Return the path, or the nearest one above it if the run has removed its folder or left a link in its place."""
    for candidate in (path, *parents(path)):
        folder = os.path.dirname(candidate)
        if os.path.isdir(folder) and os.path.realpath(folder) == folder:
            if not os.path.islink(candidate):
                return candidate
            return f"{candidate}*" if rules.is_too_broad(folder) else folder
    return path


def _can_be_read(path: str) -> bool:
    """Whether a manifest accepts this read path: it must be there, and a pattern must match something."""
    return os.path.realpath(path) == path and (
        os.path.exists(path) or (is_pattern(path) and bool(expand_pattern(path)))
    )


def _propose_sockets(sockets: Collection[str], rules: ProposalRules) -> tuple[str, ...]:
    """Return the sockets, with a folder in place of many in it."""
    folders = [os.path.dirname(path) for path in sockets if path.startswith("/")]
    crowded = {folder for folder in set(folders) if folders.count(folder) >= MANY and not rules.is_too_broad(folder)}
    proposed = {*crowded, *(path for path in sockets if os.path.dirname(path) not in crowded)}
    if len(proposed) > _MOST_HOSTS:
        raise CannotLearn("It uses too many sockets to list.")
    return tuple(sorted(proposed))


def _write_notes(
    observer: RunObserver, rules: ProposalRules, permissions: Permissions, spelt_out: SpeltOutWrites
) -> Iterator[str]:
    granted = (*permissions.read, *permissions.write)
    candidates = [path for path in observer.files.credentials if any(covers_path(each, path) for each in granted)]
    candidates += (*granted, *(entry.path for folder in granted for entry in _list_first_entries(folder)))
    if credentials := {found for path in candidates if (found := find_credential_path(path))}:
        yield f"This lets it read credentials: {_list(credentials, rules)}."
    if unused := observer.files.list_unused_paths():
        yield f"It also names {_list(unused, rules)}, which this run did not use. Add what it needs on other nights."
    if unchanged := {
        path
        for path in map(os.path.realpath, spelt_out.others)
        if observer.files.is_missing_write(path)
        and path not in unused
        and not any(covers_path(each, path) or is_within(each, path) for each in permissions.write)
    }:
        yield f"It may also change {_list(unchanged, rules)}, which this run did not. Add what it needs to `write`."
    if proxied := observer.network.proxied_hosts:
        yield f"It reached {_list(proxied, rules)} through a proxy, which will let it reach other hosts too."
    if changing := [
        path
        for path in permissions.sockets
        if is_within_any(path, PRIVATE_TEMP) and "agent" in path and is_stamped(path)
    ]:
        yield f"The socket {_list(changing, rules)} will have another name after the next login."
    if any(is_within(path, "/run/user") for path in permissions.sockets):
        yield "It uses a service of your login session. A confined run has no XDG_RUNTIME_DIR, unless `env` sets it."
    if permissions.listen:
        yield "A confined run listens only on 127.0.0.1, where other machines cannot reach it."


def _list_first_entries(folder: str) -> Iterator[os.DirEntry[str]]:
    with suppress(OSError), os.scandir(folder) as entries:
        yield from islice(entries, 1000)


def _list(names: Iterable[str], rules: ProposalRules) -> str:
    """Name the first few paths or hosts in one line, with `~` for the home folder."""
    home = rules.homes[0]
    shown = sorted(quote_path(f"~{name.removeprefix(home)}" if is_within(name, home) else name) for name in names)
    return ", ".join(shown[:_MOST_NAMED]) + (f" and {len(shown) - _MOST_NAMED} more" if shown[_MOST_NAMED:] else "")
