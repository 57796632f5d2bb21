"""Turns a ruleset into bubblewrap's mounts: the real tree, read-only, with the write paths and the run's own /tmp."""

# ruff: noqa: E402
import sys

assert sys.platform == "linux"

import os
from contextlib import ExitStack, suppress
from enum import Enum, auto

from remit.sandbox.linux.ruleset import Ruleset
from remit.sandbox.policy.path_rules import Access
from remit.sandbox.policy.path_translation import View
from remit.sandbox.policy.paths import parents, within_any


class Mount(Enum):
    READ = auto()
    WRITE = auto()
    MASK = auto()
    """Covers Remit's home with a folder that cannot be listed."""


def plan_mounts(ruleset: Ruleset) -> dict[str, Mount]:
    """By the path at which the run sees each, parents first."""
    reach, view = ruleset.reach, ruleset.reach.view
    own = (*view.mounted.values(), *reach.confinement.own_temp.values())
    writable = [path for path, access in ruleset.rules.items() if access is Access.WRITE and not within_any(path, own)]
    plan = {entry: Mount.READ for entry in view.real if os.path.exists(entry) and not os.path.islink(entry)}
    plan |= dict.fromkeys((*view.mounted, *writable), Mount.WRITE)
    for path in ruleset.covered:
        if path == reach.remit_home:
            plan[path] = Mount.MASK
        elif within_any(path, writable):
            plan[path] = Mount.READ
        # A mount point cannot be renamed, so making one of each folder above a carve-out keeps it in its place.
        plan |= {parent: Mount.WRITE for parent in parents(path) if within_any(parent, writable)}
    return dict(sorted(plan.items()))


def mount_arguments(ruleset: Ruleset, plan: dict[str, Mount], cleanup: ExitStack) -> tuple[list[str], list[int]]:
    """bubblewrap's arguments, and the descriptors that they name, which `cleanup` closes."""
    reach = ruleset.reach
    arguments, descriptors = ["--ro-bind", "/", "/"], []
    _clear_mount_points(reach.view)
    for path, mount in plan.items():
        if mount is Mount.MASK:
            arguments += ["--perms", "0111", "--tmpfs", path]
        elif (descriptor := reach.open(reach.view.host_path(path))) is not None:
            cleanup.callback(os.close, descriptor)
            descriptors.append(descriptor)
            arguments += ["--bind-fd" if mount is Mount.WRITE else "--ro-bind-fd", str(descriptor), path]
    # Left writable, a mask would let a write succeed and then vanish.
    arguments += [word for path, mount in plan.items() if mount is Mount.MASK for word in ("--remount-ro", path)]
    return arguments, descriptors


def _clear_mount_points(view: View) -> None:
    """An earlier run may have left anything there, such as a link that bubblewrap would follow."""
    for entry in view.real:
        point = view.mount_point_of(entry)
        fits = os.path.exists(entry) and os.path.isdir(point) == os.path.isdir(entry)
        if os.path.lexists(point) and (os.path.islink(point) or os.path.islink(entry) or not fits):
            with suppress(FileNotFoundError):
                os.rename(point, f"{point}.{os.urandom(4).hex()}")
        if os.path.islink(entry):
            os.symlink(os.readlink(entry), point)
