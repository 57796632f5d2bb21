"""What is known of the programs that run something else: wrappers, which run a command, and interpreters."""

import re
from dataclasses import dataclass


@dataclass(frozen=True)
class ProgramSyntax:
    """How a program's arguments say what it is to run. Each set of options is a text with blanks between them."""

    valued: str = ""
    """The options that take a value which does not matter here."""
    attached: str = ""
    """The short options whose value, if they have one, is the rest of their word."""
    script: str = ""
    """The options whose value is a script."""
    command: str = ""
    """The options whose value is a command for a shell."""
    folder: str = ""
    """The options whose value is the folder to work in."""
    final: str = ""
    """The options after which no file is run, as when the code itself is given."""
    operands: int = 0
    """How many other arguments come before the command."""
    subcommand: str = ""
    """The word that must come first, as in `uv run`."""


_SU = ProgramSyntax("-u -g -G -s --user --group --shell", command="-c --command")
_CONDA = ProgramSyntax("-n -p --name --prefix", folder="--cwd", subcommand="run")
WRAPPERS = {
    **dict.fromkeys(("nohup", "setsid", "chronic", "cronic", "run-one", "unbuffer", "busybox"), ProgramSyntax()),
    **dict.fromkeys(("poetry", "pipenv", "pdm", "hatch", "pixi", "go"), ProgramSyntax(subcommand="run")),
    **dict.fromkeys(("bundle", "pnpm", "asdf"), ProgramSyntax(subcommand="exec")),
    **dict.fromkeys(("conda", "mamba", "micromamba"), _CONDA),
    "caffeinate": ProgramSyntax("-t -w"),
    "chrt": ProgramSyntax(operands=1),
    "command": ProgramSyntax(final="-v -V"),
    "direnv": ProgramSyntax(operands=1, subcommand="exec"),
    "doas": ProgramSyntax("-u -C"),
    "env": ProgramSyntax("-u --unset", command="-S --split-string", folder="-C --chdir"),
    "exec": ProgramSyntax("-a"),
    "flock": ProgramSyntax("-w -E --wait --timeout --conflict-exit-code", command="-c --command", operands=1),
    "ionice": ProgramSyntax("-c -n --class --classdata", final="-p --pid"),
    "nice": ProgramSyntax("-n --adjustment"),
    "npx": ProgramSyntax("-p --package", command="-c --call"),
    "runuser": _SU,
    "stdbuf": ProgramSyntax("-i -o -e --input --output --error"),
    "su": ProgramSyntax(_SU.valued, command=_SU.command, operands=1),
    "sudo": ProgramSyntax("-u -g -p -C -R -T -U -r -t --user --group", folder="-D --chdir"),
    "systemd-cat": ProgramSyntax("-t -p --identifier --priority"),
    "systemd-inhibit": ProgramSyntax("--what --who --why --mode"),
    "taskset": ProgramSyntax(operands=1),
    "time": ProgramSyntax("-f -o --format --output"),
    "timeout": ProgramSyntax("-s -k --signal --kill-after", operands=1),
    "uv": ProgramSyntax(
        "-p -w --python --with --with-requirements --project --env-file --extra --group --package",
        folder="--directory",
        final="-m --module",
        subcommand="run",
    ),
    "xargs": ProgramSyntax(
        "-a -d -E -I -L -n -P -s --arg-file --delimiter --max-args --max-procs", attached="-i -e -l"
    ),
    "xvfb-run": ProgramSyntax("-n -s -f -e -w --server-args"),
}
"""The programs whose first other argument is a command."""

SHELL = ProgramSyntax("-o -O --rcfile --init-file", final="-n")
PYTHON = ProgramSyntax("-W -X -m --check-hash-based-pycs", final="-c -V --version")
_NODE = ProgramSyntax("-r --require --import --loader --env-file", final="-e -p -v --eval --print --version")
_INTERPRETERS = {
    **dict.fromkeys(("sh", "bash", "dash", "ash", "ksh", "mksh", "zsh", "fish", "csh", "tcsh"), SHELL),
    **dict.fromkeys(("python", "pypy"), PYTHON),
    **dict.fromkeys(("node", "nodejs", "tsx", "ts-node"), _NODE),
    **dict.fromkeys(("Rscript", "julia", "osascript", "tclsh", "lua", "luajit"), ProgramSyntax("-l", final="-e")),
    "expect": ProgramSyntax("-c", script="-f"),
    "perl": ProgramSyntax("-I", attached="-M -m -i -F -C -x -d -V", final="-e -E"),
    "php": ProgramSyntax("-c -d -z", script="-f", final="-r"),
    "ruby": ProgramSyntax("-I -r -E", attached="-i -F -W -x", folder="-C", final="-e"),
}
"""The programs whose first other argument is a script."""

_AWK = ProgramSyntax("-F -v", script="-f --file")
SCRIPT_BY_OPTION = {
    **dict.fromkeys(("awk", "gawk", "mawk", "nawk"), _AWK),
    "sed": ProgramSyntax("-e --expression", attached="-i", script="-f --file"),
    "make": ProgramSyntax(attached="-j", script="-f --file --makefile", folder="-C --directory"),
}
"""The programs that run a file only if an option names it."""

SCRIPT_BY_SUFFIX = ("java", "deno", "bun", "pwsh")
"""The programs that run the first argument that looks like a script."""
SCRIPT_SUFFIXES = (".sh", ".py", ".js", ".mjs", ".cjs", ".ts", ".rb", ".pl", ".php", ".go", ".jar", ".java", ".ps1")

OUTPUT_OPTIONS = {"wget": "-O", **dict.fromkeys(("curl", "cc", "gcc", "g++", "clang", "go", "rustc"), "-o")}
"""The programs that fetch or build other programs, each with the option that names what it makes."""

CHANGED_OPERANDS = {**dict.fromkeys(("mv", "rm", "touch", "tee"), slice(None)), "cp": slice(-1, None)}
"""The programs that change files, each with those of its operands that it changes."""

BUILTINS = {
    *(":", "[", "alias", "bg", "break", "builtin", "continue", "declare", "disown", "echo", "exit", "export", "false"),
    *("fg", "getopts", "hash", "jobs", "kill", "let", "local", "mapfile", "printf", "pwd", "read", "readonly"),
    *("return", "set", "shift", "shopt", "test", "times", "true", "type", "typeset", "ulimit", "umask", "unalias"),
    *("unset", "wait"),
}


def find_interpreter(name: str) -> ProgramSyntax | None:
    """Return the syntax of the interpreter with this name, which may end in a version."""
    return _INTERPRETERS.get(re.sub(r"-?[\d.]{1,12}$", "", name))


def is_launcher(name: str) -> bool:
    """Whether a program of this name is known for running other things."""
    return name in WRAPPERS or name in SCRIPT_BY_OPTION or name in SCRIPT_BY_SUFFIX or bool(find_interpreter(name))
