"""Plans a command's mounts: the host's tree read-only, with the write paths and the run's private /tmp over it."""

# ruff: noqa: E402
import sys

assert sys.platform == "linux"

import os
from contextlib import suppress
from enum import Enum, auto

from remit.sandbox.linux.launcher.plan import Mount
from remit.sandbox.linux.ruleset import LandlockRuleset
from remit.sandbox.policy.path_rules import Access
from remit.sandbox.policy.path_translation import FilesystemView
from remit.sandbox.policy.paths import is_within_any, parents


class MountKind(Enum):
    """How a path is shown to the run."""

    READ = auto()
    WRITE = auto()
    MASK = auto()
    """Covers Remit's home with a folder that cannot be listed."""


def plan_mounts(ruleset: LandlockRuleset) -> dict[str, MountKind]:
    """Return the kind of mount for each run path that needs one, parents first."""
    path_rules, view = ruleset.path_rules, ruleset.path_rules.view
    private_folders = (*view.mounted.values(), *path_rules.confinement.own_temp.values())
    writable = [
        path
        for path, access in ruleset.rules.items()
        if access is Access.WRITE and not is_within_any(path, private_folders)
    ]
    plan = {entry: MountKind.READ for entry in view.host_entries if os.path.exists(entry) and not os.path.islink(entry)}
    plan |= dict.fromkeys((*view.mounted, *writable), MountKind.WRITE)
    for path in ruleset.mounted_carve_outs:
        if path == path_rules.remit_home:
            plan[path] = MountKind.MASK
        elif is_within_any(path, writable):
            plan[path] = MountKind.READ
        # A mount point cannot be renamed, so making one of each folder above a carve-out keeps it in its place.
        plan |= {parent: MountKind.WRITE for parent in parents(path) if is_within_any(parent, writable)}
    return dict(sorted(plan.items()))


def prepare_mounts(view: FilesystemView, plan: dict[str, MountKind]) -> list[Mount]:
    """Clear the places for the plan's mounts, and return the mounts as the launcher takes them."""
    _clear_mount_points(view)
    return [
        (
            os.fsencode(path),
            None if kind is MountKind.MASK else os.fsencode(view.host_path(path)),
            kind is MountKind.WRITE,
        )
        for path, kind in plan.items()
    ]


def _clear_mount_points(view: FilesystemView) -> None:
    """Prepare the private /tmp for the host's entries that are mounted into it.

    An earlier run may have left anything at a mount point, such as a symlink.
    """
    for entry in view.host_entries:
        mount_point = view.mount_point_of(entry)
        is_same_type = os.path.exists(entry) and os.path.isdir(mount_point) == os.path.isdir(entry)
        if os.path.lexists(mount_point) and (os.path.islink(mount_point) or os.path.islink(entry) or not is_same_type):
            with suppress(FileNotFoundError):
                os.rename(mount_point, f"{mount_point}.{os.urandom(4).hex()}")
        if os.path.islink(entry):
            os.symlink(os.readlink(entry), mount_point)
