"""Reads from a program's arguments where it would write on a night when it has something to do.

A clean-up that finds nothing old enough, or a copy that finds nothing new, writes nothing while it is traced.
"""

import os
import re
from itertools import pairwise, takewhile

from remit.sandbox.policy.incidental import CallingProcess, find_git_subcommand
from remit.sandbox.policy.paths import parents

_MOST_OPERANDS = 200
_CHANGING_PROGRAMS = ("rm", "mv", "gzip", "xz", "bzip2", "zstd", "chmod", "shred", "truncate")
_GIT_COMMANDS_THAT_CHANGE_FILES = ("pull", "merge", "rebase", "checkout", "switch", "reset", "stash", "clean")
_GIT_COMMANDS_THAT_CHANGE_HISTORY = ("add", "commit", "fetch", "push", "gc")


def find_intended_writes(caller: CallingProcess) -> list[str]:
    """Return the paths that a program which has just started is meant to change. The last name may be a glob."""
    program = caller.program()
    if program not in ("rm", "mv", "cp", "rsync", "find", "git", "tar", "unzip"):
        return []
    words, folder = caller.command_line()[1:], caller.working_folder()
    options = [word for word in words if word.startswith("-")]
    operands = [word for word in words[-_MOST_OPERANDS:] if word and not word.startswith("-")]
    named: list[str] = []
    if program == "git":
        named = _find_git_targets(words, folder)
    elif program == "find":
        named = _find_search_targets(words)
    elif program in ("tar", "unzip"):
        named = _find_unpacking_targets(program, words)
    elif program == "rm":
        named = [word for word in operands if not os.path.lexists(os.path.join(folder, word))]
    elif len(operands) > 1 and words[-1] == operands[-1] and not any(map(_is_without_destination, options)):
        takes_sources = program == "mv" or "--remove-source-files" in options
        sources = [word for word in operands[:-1] if takes_sources and ("*" in word or program == "rsync")]
        is_folder = os.path.isdir(os.path.join(folder, operands[-1]))
        named = [*sources, *(operands[-1:] if is_folder else ())]
        named = [word for word in named if program != "rsync" or ":" not in word.partition("/")[0]]
    return [os.path.realpath(os.path.join(folder, word)) for word in named]


def _is_without_destination(option: str) -> bool:
    """Whether, with this option of cp, mv or rsync, the last argument may not be written to."""
    return option in ("-t", "--dry-run", "--list-only") or bool(
        re.fullmatch(r"--target-directory.*|-[a-z]*n[a-z]*", option)
    )


def _find_unpacking_targets(program: str, words: list[str]) -> list[str]:
    """Return the folder that an archive is unpacked into, since the next archive may hold other names."""
    extracts = (
        program == "unzip" or "--extract" in words or bool(words and re.fullmatch(r"-?[a-zA-Z]*x[a-zA-Z]*", words[0]))
    )
    option = "-d" if program == "unzip" else "-C"
    return [word for before, word in pairwise(words) if extracts and before == option]


def _find_search_targets(words: list[str]) -> list[str]:
    """Return the folders that a `find` starts from, if it changes what it finds. Its -name stands for the entries."""
    runs = [os.path.basename(word) for before, word in pairwise(words) if before.startswith("-exec")]
    if "-delete" not in words and set(runs).isdisjoint(_CHANGING_PROGRAMS):
        return []
    starts = list(takewhile(lambda word: not word.startswith(("-", "(", "!")), words[words[0] in ("-H", "-L", "-P") :]))
    names = [word for before, word in pairwise(words) if before == "-name" and "*" in word]
    return [os.path.join(start, name) for start in starts or ["."] for name in names or ["*"]]


def _find_git_targets(words: list[str], folder: str) -> list[str]:
    """Return the checkout or the .git folder that a git command changes."""
    command = find_git_subcommand(words)
    if command not in (*_GIT_COMMANDS_THAT_CHANGE_FILES, *_GIT_COMMANDS_THAT_CHANGE_HISTORY):
        return []
    options = words[: words.index(command)]
    if any(word.startswith("--git-dir") for word in options):
        return []
    moves = (word for before, word in pairwise(options) if before == "-C")
    folder = os.path.realpath(os.path.join(folder, *moves))
    checkout = next((each for each in (folder, *parents(folder)) if os.path.isdir(f"{each}/.git")), None)
    return [checkout if command in _GIT_COMMANDS_THAT_CHANGE_FILES else f"{checkout}/.git"] if checkout else []
