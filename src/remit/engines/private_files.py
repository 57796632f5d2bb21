"""Writes files into an attempt's private folders, never through a link, which an earlier command may have left."""

import os
from collections.abc import Container, Mapping
from pathlib import Path

from remit.model.skills.front_matter import change_keys
from remit.model.skills.skill import SKILL_FILE, Skill
from remit.runfiles.scratch import remove_tree


def write_private_files(root: str, files: Mapping[str, bytes], executable: Container[str] = ()) -> None:
    """Write files by their paths within `root`, each in place of whatever is there."""
    for name, content in files.items():
        flags, mode = os.O_WRONLY | os.O_CREAT | os.O_EXCL, 0o700 if name in executable else 0o600
        with open(os.open(clear_private_path(root, name), flags, mode), "wb") as file:
            file.write(content)


def write_skill(skill: Skill, root: str, folder: str) -> None:
    """Write a skill into a folder of its name in `folder`, with its front matter as every agent can read it."""
    named = {"name": skill.name, "description": skill.description}
    files = skill.decode_files() | {
        SKILL_FILE: change_keys(skill.files[SKILL_FILE], drop=["model"], put=named).encode()
    }
    clear_private_path(root, base := f"{folder}/{skill.name}")
    executable = {f"{base}/{path}" for path in skill.executable}
    write_private_files(root, {f"{base}/{path}": content for path, content in files.items()}, executable)


def clear_private_path(root: str, name: str) -> Path:
    """Return a path within `root` at which there is nothing, and whose folders are there."""
    make_private_folders(root, os.path.dirname(name))
    path = Path(root, name)
    if path.is_dir() and not path.is_symlink():
        remove_tree(str(path))
    path.unlink(missing_ok=True)
    return path


def make_private_folders(root: str, name: str) -> None:
    path = Path(root, name)
    for folder in (*reversed(path.parents[: len(Path(name).parts)]), path):
        if folder.is_symlink() or not folder.is_dir():
            folder.unlink(missing_ok=True)
            folder.mkdir(0o700)
