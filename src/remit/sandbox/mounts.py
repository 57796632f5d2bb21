"""Turns a reach into the tree of mounts that bubblewrap builds."""

import os
from collections.abc import Iterable
from enum import Enum, auto

from remit.sandbox.paths import entries, links_to, parents, visible_links
from remit.sandbox.reach import Access, Reach
from remit.sandbox.system import PROCESSOR_FACTS


class Mount(Enum):
    READ = auto()
    WRITE = auto()
    MASK = auto()
    """Covers what must not be seen."""
    SCAFFOLD = auto()
    """An empty, read-only folder that holds other mounts."""
    PROC = auto()
    DEV = auto()
    SHARED_MEMORY = auto()


_BINDS = {Access.READ: Mount.READ, Access.WRITE: Mount.WRITE}


def mount_arguments(reach: Reach, cwd: str, used_paths: Iterable[str]) -> tuple[list[str], list[int]]:
    """bubblewrap's arguments, and the descriptors that they name, which the caller must close."""
    plan = _plan(reach)
    arguments: list[str] = []
    descriptors: list[int] = []
    masked_files: set[str] = set()
    try:
        for path, mount in sorted(plan.items()):
            if mount not in _BINDS.values():
                arguments += (made_up := _made_up(path, mount))
                masked_files.update([path] if "--ro-bind" in made_up else [])
            elif (descriptor := reach.open(path)) is not None:
                descriptors.append(descriptor)
                arguments += ["--bind-fd" if mount is Mount.WRITE else "--ro-bind-fd", str(descriptor), path]
    except BaseException:
        for descriptor in descriptors:
            os.close(descriptor)
        raise
    for link, text in _links(reach, used_paths, plan).items():
        if _holder(link, plan) in (Mount.SCAFFOLD, Mount.MASK):
            arguments += ["--symlink", text, link]
    if plan.get(cwd) not in _BINDS.values():
        arguments += ["--dir", os.path.realpath(cwd)]
    # Left writable, these would let a write succeed and then vanish.
    for path, mount in plan.items():
        if mount in (Mount.SCAFFOLD, Mount.PROC, Mount.DEV) or (mount is Mount.MASK and path not in masked_files):
            arguments += ["--remount-ro", path]
    return arguments, descriptors


def _plan(reach: Reach) -> dict[str, Mount]:
    regions = reach.regions()
    plan = {"/": Mount.SCAFFOLD} | {path: _BINDS[access] for path, access in regions.items() if access in _BINDS}
    # A home is rebuilt from its visible entries: neither a hidden link nor a name yet to be made can be masked.
    for home in (homes := reach.open_homes()):
        for entry in entries(home):
            if not entry.is_symlink() and (access := reach.access(entry.path)) in _BINDS:
                plan[entry.path] = _BINDS[access]
    plan |= dict.fromkeys(homes, Mount.SCAFFOLD)
    for path, access in regions.items():
        if access not in _BINDS and _holder(path, plan) in _BINDS.values():
            plan[path] = Mount.MASK
    if os.path.isdir(reach.remit_home) and any(reach.remit_home in parents(path) for path in plan):
        plan.setdefault(reach.remit_home, Mount.MASK)
    # A mount point cannot be renamed, so making one of each folder above a carve-out keeps it in its place.
    for parent in {parent for path, mount in plan.items() if mount is not Mount.WRITE for parent in parents(path)}:
        if reach.access(parent) is Access.WRITE:
            plan.setdefault(parent, Mount.WRITE)
    return plan | {"/proc": Mount.PROC, "/dev": Mount.DEV, "/dev/shm": Mount.SHARED_MEMORY, PROCESSOR_FACTS: Mount.READ}


def _holder(path: str, plan: dict[str, Mount]) -> Mount | None:
    return next((plan[parent] for parent in parents(path) if parent in plan), None)


def _made_up(path: str, mount: Mount) -> list[str]:
    match mount:
        case Mount.PROC:
            return ["--proc", path]
        case Mount.DEV:
            return ["--dev", path]
        case Mount.MASK if os.path.isdir(path):
            return ["--perms", "0111", "--tmpfs", path]
        case Mount.MASK:
            return ["--ro-bind", os.devnull, path]  # bound without device access, it cannot even be opened
        case _:
            return [] if path == "/" else ["--tmpfs", path]


def _links(reach: Reach, used_paths: Iterable[str], plan: dict[str, Mount]) -> dict[str, str]:
    paths = reach.known_paths(used_paths)
    paths.update(link for home in reach.open_homes() for link in visible_links(home))
    return reach.system.links() | links_to(paths - plan.keys())  # what is mounted has no link on the way
