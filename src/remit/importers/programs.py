"""Finds the program that does a command's real work, to name its task after."""

import re
from collections.abc import Iterator
from pathlib import PurePosixPath
from typing import NamedTuple

from remit.importers.job import slugify

_TOKEN = re.compile(
    r"""(?P<redirect>[0-9]?(?:&>>?|>>|>[|&]?|<<<|<[&>]?))|(?P<operator>[;&|()\n]+)|(?P<comment>\#.*)"""
    r"""|(?:\\.|'[^']*'|"(?:\\.|[^"\\])*+"|`[^`]*`|\$\((?:[^()]|\([^()]*\))*+\)|[^\s;&|()<>])++"""
)
_QUOTING = re.compile(r"""\\(.)|'([^']*)'|"((?:\\.|[^"\\])*+)\"""")
_ASSIGNMENT = re.compile(r"[A-Za-z_]\w*=")
_VARIABLE = re.compile(r"\$\{?\w+\}?|\$\(.*\)|`.*`")
_EXAMINED_CHARS = 1_000
_MAX_NESTING = 4


class _Wrapper(NamedTuple):
    """How to find the command that a wrapper such as `nice` runs."""

    valued: str = ""
    """The options that are followed by a value, with spaces between them."""
    operands: int = 0
    """How many other words come before the command."""


_WRAPPERS = {
    **dict.fromkeys(
        (
            *("exec", "command", "eval", "nohup", "setsid", "chronic", "cronic", "run-one", "nocache", "unbuffer"),
            *("busybox", "eatmydata", "torsocks", "proxychains", "caffeinate", "dbus-launch", "dbus-run-session"),
            *("npx", "bunx", "systemd-inhibit"),
        ),
        _Wrapper(),
    ),
    "env": _Wrapper("-u -C --unset --chdir"),
    "nice": _Wrapper("-n --adjustment"),
    "ionice": _Wrapper("-c -n --class --classdata"),
    "time": _Wrapper("-f -o --format --output"),
    "stdbuf": _Wrapper("-i -o -e"),
    "sudo": _Wrapper("-u -g -D --user --group --chdir"),
    "doas": _Wrapper("-u"),
    "runuser": _Wrapper("-u -g -s"),
    "su": _Wrapper("-s -g --shell"),
    "sshpass": _Wrapper("-p -f -d -P"),
    "systemd-cat": _Wrapper("-t -p --identifier --priority"),
    "systemd-run": _Wrapper("-p -u -E --unit --property --slice"),
    "xvfb-run": _Wrapper("-n -s -e -f"),
    "xargs": _Wrapper("-n -I -P -L -d -a"),
    "runitor": _Wrapper("-uuid -slug -ping-key -api-url"),
    "cpulimit": _Wrapper("-l --limit"),
    "uvx": _Wrapper("--from --with --python -p"),
    "flock": _Wrapper("-w -E --wait --timeout --conflict-exit-code", 1),
    "timeout": _Wrapper("-k -s --kill-after --signal", 1),
    "lockf": _Wrapper("-t", 1),
    **dict.fromkeys(("chrt", "taskset", "chroot", "setlock", "envdir", "gosu", "setuidgid"), _Wrapper("", 1)),
}
# These are wrappers only before `run` or `exec`.
_RUNNERS = {
    **dict.fromkeys(("pipenv", "poetry", "pdm", "pipx", "bundle", "rbenv", "pyenv", "go", "deno", "bun"), _Wrapper()),
    **dict.fromkeys(("npm", "pnpm", "yarn"), _Wrapper("--prefix -C --cwd")),
    **dict.fromkeys(("conda", "mamba", "micromamba"), _Wrapper("-n -p --name --prefix")),
    "uv": _Wrapper("--with --python -p --project --directory --env-file"),
}
# The options of each interpreter that take a value, and those that are followed by code.
_INTERPRETERS = {
    "sh": ("-o -O", ""),
    "python": ("-W -X", "-c"),
    "php": ("-c -d", "-r"),
    "node": ("-r --require --import", "-e -p --eval"),
    "perl": ("-I", "-e -E -ne -pe -le"),
    "ruby": ("-I -r -C", "-e"),
    "java": ("-cp -classpath --class-path", ""),
    "Rscript": ("", "-e"),
    "pwsh": ("", "-c -Command"),
    **dict.fromkeys(("lua", "julia", "osascript", "tsx", "ts-node", "bun"), ("", "-e")),
    **dict.fromkeys(("dotnet", "mono", "tclsh", "expect"), ("", "-c")),
}
_SHELL = re.compile(r"(?:ba|da|a|k|z|c|tc|fi)?sh")
_KEYWORDS = frozenset(("if", "then", "elif", "else", "while", "until", "do", "!", "{"))
# Commands that prepare for the work or decide on it.
_PREPARING = frozenset(
    (
        *("cd", "pushd", "popd", "test", "[", "[[", "sleep", "source", ".", "export", "set", "unset", "umask"),
        *("ulimit", "trap", "for", "case", "esac", "fi", "done", "}", "exit", "true", "false", ":", "which", "type"),
    )
)
# Commands that are the work only if nothing else is.
_MINOR = frozenset(("echo", "printf", "date", "cat", "mkdir", "touch", "pgrep", "pidof", "mountpoint", "logger", "tee"))


def name_after_program(script: str) -> str:
    """Return a task name for a shell script: that of its first program that does more than prepare for another."""
    programs = list(_find_programs(script[:_EXAMINED_CHARS], 0))
    name, _ = min(programs, key=lambda program: program[1], default=("job", 0))
    return slugify(PurePosixPath(name).stem)


def takes_a_program(name: str) -> bool:
    """Whether `name` is a wrapper, an interpreter or a word of the shell's, which a program may well follow."""
    return name in _WRAPPERS or name in _KEYWORDS or name in _PREPARING or _interpreter(name) in _INTERPRETERS


def _find_programs(script: str, depth: int) -> Iterator[tuple[str, int]]:
    """Yield the program of each command in the script, with a rank that is 0 for real work and higher for less."""
    words: list[str] = []
    is_redirected = False
    for token in _TOKEN.finditer(script + "\n"):
        if token["operator"]:
            yield from _unwrap(words, depth)
            words = []
        elif not (token.lastgroup or is_redirected):
            words.append(_QUOTING.sub(lambda part: part[part.lastindex or 0], token[0]))
        is_redirected = bool(token["redirect"])


def _unwrap(words: list[str], depth: int) -> Iterator[tuple[str, int]]:
    """Yield the programs of one command, looking behind its wrappers and its interpreter."""
    while words:
        name, (first, *words) = PurePosixPath(words[0]).name or words[0], words
        if first in _KEYWORDS or _ASSIGNMENT.match(first):
            continue
        if _VARIABLE.fullmatch(first):  # as in `$PHP job.php`, or `$BACKUP --all`
            yield name, 1
            words = [word for word in words if re.fullmatch(r"[^-=:]\S*\.(?:py|php|sh|js|pl|rb)", word)][:1]
        elif name in _PREPARING or (name == "command" and words[:1] in (["-v"], ["-V"])):
            # `. job.sh` is the work if nothing follows it.
            yield (PurePosixPath(words[0]).name, 2) if name in (".", "source") and words else (name, 4)
            return
        elif (script := _inline_script(name, words)) is not None:
            yield from _find_programs(script, depth + 1) if depth < _MAX_NESTING else ()
            return
        elif name in _RUNNERS and (rest := _skip_options(words, _RUNNERS[name].valued))[:1] in (["run"], ["exec"]):
            words = _skip_options(rest[1:], _RUNNERS[name].valued)
        elif wrapper := _WRAPPERS.get(name):
            yield name, 3
            words = _skip_options(words, wrapper.valued)[wrapper.operands :]
        elif options := _INTERPRETERS.get(_interpreter(name)):
            yield name, 3
            rest = _skip_options(words, options[0])
            has_code = set(options[1].split()) & set(words[: len(words) - len(rest)])
            if "-m" in words[: len(words) - len(rest)] and rest:
                rest = [rest[0].replace(".", "-")]
            words = [] if has_code else rest
        else:
            yield name, int(name in _MINOR)
            return


def _interpreter(name: str) -> str:
    """Return the kind of interpreter that a program's name stands for, without its version."""
    return "sh" if _SHELL.fullmatch(name) else re.sub(r"(?:js|-cli|-cgi)?[0-9.]*(?:-cli)?$", "", name[:40])


def _inline_script(name: str, arguments: list[str]) -> str | None:
    """Return the script that a shell, or a wrapper such as `flock`, is given with `-c`."""
    if _SHELL.fullmatch(name) or name in ("su", "runuser", "flock"):
        has_operand = not _SHELL.fullmatch(name)
        operands = 0
        for previous, word, following in zip(["", *arguments], arguments, arguments[1:], strict=False):
            if re.fullmatch(r"-[a-z]*c|--command", word):
                return following
            operands += not word.startswith("-") and previous not in ("-o", "-s", "-w", "-E", "--timeout", "--wait")
            if operands > has_operand:
                break
    return None


def _skip_options(words: list[str], valued: str) -> list[str]:
    """Return the words from the first that is neither an option nor an option's value."""
    index, with_value = 0, valued.split()
    while index < len(words) and words[index].startswith("-"):
        option = words[index]
        # The last of a group of letters may take a value, as in `sudo -Hu ada`.
        is_group = re.fullmatch(r"-[A-Za-z]{2,3}", option) and option[:2] not in with_value
        index += 2 if option in with_value or (is_group and f"-{option[-1]}" in with_value) else 1
    return words[index:]
