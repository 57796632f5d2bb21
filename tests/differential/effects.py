"""Reads what a job has left behind, in a form that is equal whenever two runs did the same."""

import gzip
import io
import os
import re
import shutil
import sqlite3
import stat
import subprocess
import tarfile
import tempfile
import zipfile
from contextlib import closing
from itertools import takewhile
from pathlib import Path
from typing import NamedTuple

_CACHES = re.compile(r"/(?:__pycache__|\.pytest_cache)$|^~/\.npm$")
"""A confined run has a cache of its own in place of these."""
_DIFFERS_EACH_TIME = re.compile(
    rb"^\\(?:un)?restrict \w+$"  # pg_dump's key
    rb'|(?<=" )\d{4}-\d+-\d+-\d+:\d+:\d+$',  # when logrotate last saw a file
    re.MULTILINE,
)
_GIT_QUESTIONS = (
    "for-each-ref --format=%(refname)%09%(tree)",
    "log --all --reverse --topo-order --patch --output-indicator-new=\t --format=%an,%ae,%cn,%ce%n%B",
    "ls-files --stage",
    "config --local --list",
)


class Effect(NamedTuple):
    """One thing that a job left behind, such as a file."""

    kind: str
    """Its type and mode, and what it is a link to."""
    content: bytes = b""


def read_tree(path, name, inodes):
    """Each entry by its name, and what an archive holds as `archive!member`. `inodes` gathers the files seen so far."""
    if _CACHES.search(name) or name.endswith((".db-wal", ".db-shm")):
        return {}
    status = path.lstat()
    mode = stat.filemode(status.st_mode)
    if path.is_symlink():
        return {name: Effect(f"link to {os.readlink(path)}")}
    if path.is_dir() and name.endswith(".git"):
        return {name: Effect(f"{mode} repository", _read_repository(path))}
    if path.is_dir():
        found = {name: Effect(mode)}
        for entry in sorted(path.iterdir()):
            found |= read_tree(entry, f"{name}/{entry.name}", inodes)
        return found
    if (first := inodes.setdefault((status.st_dev, status.st_ino), name)) != name:
        mode += f" hard link to {first}"
    content = path.read_bytes() if path.is_file() else b""
    return _unpack(name, mode, _read_database(path) if content.startswith(b"SQLite format 3") else content)


def list_differences(expected, found):
    names = (name for name in sorted({*expected, *found}) if expected.get(name) != found.get(name))
    return [_describe_difference(name, expected.get(name), found.get(name)) for name in names]


def list_losses(before, expected, found):
    """The lines of data that were there before, that the bare run keeps somewhere, and that are now nowhere."""
    lost = _lines_in(before.values()) & _lines_in(expected.values()) - _lines_in(found.values())
    return [
        f"{name} held {min(gone)[:80]!r}" for name, effect in before.items() if (gone := lost & _lines_in([effect]))
    ]


def _lines_in(effects):
    return {line.strip() for effect in effects for line in effect.content.splitlines()} - {b""}


def _describe_difference(name, bare, confined):
    pairs = zip(bare.content, confined.content, strict=False) if bare and confined else ()
    start = max(0, sum(1 for _ in takewhile(lambda pair: pair[0] == pair[1], pairs)) - 40)

    def describe(effect):
        return f"{effect.kind} {effect.content[start : start + 160]!r}" if effect else "absent"

    return f"{name}: bare {describe(bare)}, confined {describe(confined)}"


def _unpack(name, kind, content):
    try:
        members = list(_read_members(content))
    except (OSError, EOFError, tarfile.TarError, zipfile.BadZipFile, subprocess.CalledProcessError):
        return {name: Effect(f"{kind} broken archive", content)}
    if not members:
        return {name: Effect(kind, _DIFFERS_EACH_TIME.sub(b"", content))}
    found = {name: Effect(f"{kind} archive")}
    for member, its_kind, held in members:
        found |= _unpack(f"{name}!{member}", its_kind, held)
    return found


def _read_members(content):
    """The name, kind and content of each thing in an archive or a dump. Nothing for any other file."""
    if content.startswith(b"\x1f\x8b"):
        yield "gunzip", "stream", gzip.decompress(content)
    elif content[257:262] == b"ustar":
        with tarfile.open(fileobj=io.BytesIO(content)) as archive:
            for each in archive:
                held = archive.extractfile(each).read() if each.isreg() else b""
                name = re.sub(r"^\d{11}/", "", each.name)  # an incremental archive's time, taken for a folder
                yield name, f"type {each.type.decode()} {each.mode:o} {each.linkname}", held
    elif content.startswith(b"PK\x03\x04"):
        with zipfile.ZipFile(io.BytesIO(content)) as archive:
            for each in archive.infolist():
                yield each.filename, f"{each.external_attr >> 16:o}", archive.read(each)
    elif content.startswith(b"PGDMP"):
        restored = subprocess.run(["pg_restore", "--file=-"], input=content, capture_output=True, check=True)
        yield "sql", "dump", restored.stdout
    elif content.startswith(b"REDIS0"):
        yield "keys", "dump", content.partition(b"\xfe\x00\xfb")[2][:-8]  # between the header and the checksum
    elif content.startswith(b"GNU tar-"):
        yield "names", "snapshot", b" ".join(sorted(each for each in content.split(b"\0")[1:] if not each.isdigit()))


def _read_database(path):
    """From a copy, since opening it would fold its write-ahead log into it."""
    with tempfile.TemporaryDirectory() as folder:
        for suffix in ("", "-wal"):
            if os.path.exists(f"{path}{suffix}"):
                shutil.copyfile(f"{path}{suffix}", Path(folder, f"copy{suffix}"))
        with closing(sqlite3.connect(Path(folder, "copy"))) as database:
            return "\n".join(database.iterdump()).encode()


def _read_repository(path):
    """Its branches, commits, index and settings, without the times that make each commit's id differ."""
    commands = (["git", f"--git-dir={path}", *question.split(" ")] for question in _GIT_QUESTIONS)
    answers = [subprocess.run(each, env={"PATH": os.defpath}, capture_output=True).stdout for each in commands]
    return b"\n".join([*answers, *(os.fsencode(lock.name) for lock in sorted(path.rglob("*.lock")))])
