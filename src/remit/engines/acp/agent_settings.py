"""Prepares a coding agent's launch: its placeholders, its settings files in a private home, and its variables."""

import json
import os
import shlex
from collections.abc import Mapping, Sequence
from contextlib import suppress
from dataclasses import replace

from remit.engines.port import AttemptContext
from remit.engines.private_files import make_private_folders, write_private_files
from remit.model.agents import PLACEHOLDER, AgentProgram
from remit.model.request import Request
from remit.sandbox.policy.variables import LOOPBACK

_RESTORED_VARIABLES = frozenset(
    ("HOME", "XDG_CACHE_HOME", "XDG_CONFIG_HOME", "XDG_DATA_HOME", "XDG_STATE_HOME", "NODE_OPTIONS")
)
_RESTORING_SCRIPT = "bash-env"


def is_confined_unsupervised(context: AttemptContext) -> bool:
    """Whether the run is in a sandbox that does not show Remit its system calls, as srt does not."""
    return context.path_rules is not None and not context.sees_writes


def list_path_placeholders(request: Request, context: AttemptContext) -> dict[str, str]:
    """Return the values of the placeholders that stand for this attempt's folders."""
    granted, workspace = request.authority.permissions, request.definition.workspace
    own = (context.scratch.temp, context.scratch.artifacts, context.environment["REMIT_NOTES"])
    folders = [path for path in (*own, *granted.read, *granted.write) if os.path.isdir(path) and path != workspace]
    homes = {"home": context.scratch.home, "real_home": context.environment["HOME"]}
    return {**homes, "workspace": workspace, "folders": json.dumps(folders)}


def fill_placeholders(program: AgentProgram, values: Mapping[str, str], *, may_search: bool = False) -> AgentProgram:
    """Put values in place of the placeholders in an agent's command, variables, files and session options.

    In a file or the session a placeholder stands between quotes, which JSON and TOML escape alike.
    """
    if program.web_search:
        values = {**values, "web_search": program.web_search["on" if may_search else "off"]}
    quoted = {name: json.dumps(value, ensure_ascii=False)[1:-1] for name, value in values.items()}

    def fill(template: str, given: Mapping[str, str] = values) -> str:
        return PLACEHOLDER.sub(lambda match: given[match[1]], template)

    return replace(
        program,
        command=tuple(map(fill, program.command)),
        env={name: fill(value) for name, value in program.env.items()},
        files={path: fill(content, quoted | {"folders": values["folders"]}) for path, content in program.files.items()},
        session=fill(program.session, quoted),
    )


def make_shared_folders(places_in_home: Sequence[str], context: AttemptContext) -> None:
    """Make ~/.config and the like, if they are missing, so that the agent's private folders can appear in them."""
    for folder in dict.fromkeys(map(os.path.dirname, places_in_home)):
        make_private_folders(context.scratch.home, folder)
    for place in context.path_rules.view.redirected if context.path_rules else ():
        with suppress(OSError):
            os.makedirs(os.path.dirname(place), 0o700)


def write_settings_files(files: Mapping[str, str], home: str) -> None:
    """Write the agent's settings into its private home."""
    write_private_files(home, {name: content.encode() for name, content in files.items()})


def build_variables(program: AgentProgram, context: AttemptContext, *, granted: AgentProgram) -> dict[str, str]:
    """Return the variables that the agent gets beyond the run's own. They send loopback traffic past the proxy.

    `granted` is the program before its placeholders were filled.
    """
    environment, is_unsupervised = context.environment, is_confined_unsupervised(context)
    direct = ",".join(filter(None, (environment.get("no_proxy") or environment.get("NO_PROXY"), LOOPBACK)))
    # With no SHLVL, a bash whose input is a socket takes itself for a remote shell, and runs ~/.bashrc.
    given = {"no_proxy": direct, "NO_PROXY": direct, "SHLVL": "1"}
    # Only a supervisor can make its private folders appear in the real home.
    if granted.places_in_home if is_unsupervised else granted.files_in_home and not context.path_rules:
        given["HOME"] = context.scratch.home
    if is_unsupervised or not _RESTORED_VARIABLES.isdisjoint((*given, *program.env)):
        given["BASH_ENV"] = f"{context.scratch.root}/{_RESTORING_SCRIPT}"
    return {**given, **program.env}


def keep_variables_for_start(context: AttemptContext) -> None:
    """Take back `restore_variables_for_commands`, before the agent is started again."""
    with suppress(OSError):
        os.unlink(f"{context.scratch.root}/{_RESTORING_SCRIPT}")


def restore_variables_for_commands(context: AttemptContext) -> None:
    """Have each bash that starts from now on put back the run's own $HOME, $XDG_ folders and $NODE_OPTIONS.

    An agent that is given others passes them on to its commands. Until it has opened a session, a bash may be what
    starts the agent itself.
    """
    environment = context.environment
    # With no supervisor, a granted port of 127.0.0.1 is reached only through the proxy.
    proxy_exceptions = ("no_proxy", "NO_PROXY") if is_confined_unsupervised(context) else ()
    lines = [
        f"export {name}={shlex.quote(environment[name])}" if name in environment else f"unset {name}"
        for name in (*sorted(_RESTORED_VARIABLES), *proxy_exceptions, "BASH_ENV")
    ]
    lines += ['. "$BASH_ENV"'] if environment.get("BASH_ENV") else []
    path = f"{context.scratch.root}/{_RESTORING_SCRIPT}"
    with suppress(FileExistsError), open(path, "x", errors="surrogateescape") as file:
        print(*lines, sep="\n", file=file)
