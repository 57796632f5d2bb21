"""Plans bubblewrap's mounts: the host's tree read-only, with the write paths and the run's private /tmp over it."""

# ruff: noqa: E402
import sys

assert sys.platform == "linux"

import os
from contextlib import ExitStack, suppress
from enum import Enum, auto

from remit.sandbox.linux.ruleset import LandlockRuleset
from remit.sandbox.policy.path_rules import Access
from remit.sandbox.policy.path_translation import FilesystemView
from remit.sandbox.policy.paths import is_within_any, parents


class MountKind(Enum):
    """How bubblewrap shows a path to the run."""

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


def mount_arguments(
    ruleset: LandlockRuleset, plan: dict[str, MountKind], cleanup: ExitStack
) -> tuple[list[str], list[int]]:
    """Return bubblewrap's arguments for the plan, and the descriptors that they name, which `cleanup` closes."""
    path_rules = ruleset.path_rules
    arguments, descriptors = ["--ro-bind", "/", "/"], []
    _clear_mount_points(path_rules.view)
    for path, mount in plan.items():
        if mount is MountKind.MASK:
            arguments += ["--perms", "0111", "--tmpfs", path]
        elif (descriptor := path_rules.open_for_rule(path_rules.view.host_path(path))) is not None:
            cleanup.callback(os.close, descriptor)
            descriptors.append(descriptor)
            arguments += ["--bind-fd" if mount is MountKind.WRITE else "--ro-bind-fd", str(descriptor), path]
    # Left writable, a mask would let a write succeed and then vanish.
    arguments += [word for path, mount in plan.items() if mount is MountKind.MASK for word in ("--remount-ro", path)]
    return arguments, descriptors


def _clear_mount_points(view: FilesystemView) -> None:
    """Prepare the private /tmp for the host's entries that are mounted into it.

    An earlier run may have left anything at a mount point, such as a symlink that bubblewrap would follow.
    """
    for entry in view.host_entries:
        mount_point = view.mount_point_of(entry)
        is_same_type = os.path.exists(entry) and os.path.isdir(mount_point) == os.path.isdir(entry)
        if os.path.lexists(mount_point) and (os.path.islink(mount_point) or os.path.islink(entry) or not is_same_type):
            with suppress(FileNotFoundError):
                os.rename(mount_point, f"{mount_point}.{os.urandom(4).hex()}")
        if os.path.islink(entry):
            os.symlink(os.readlink(entry), mount_point)
