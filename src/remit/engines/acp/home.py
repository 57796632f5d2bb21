"""Fills in an agent's placeholders, and puts its settings in a private folder."""

import json
import os
import shutil
from collections.abc import Mapping, Sequence
from dataclasses import replace
from pathlib import Path

from remit.engines.port import Site
from remit.model.agents import PLACEHOLDER, AgentProgram
from remit.model.request import Request
from remit.sandbox.variables import LOOPBACK


def places(request: Request, site: Site) -> dict[str, str]:
    granted, workspace = request.authority.permissions, request.definition.workspace
    own = (site.scratch.temp, site.scratch.artifacts, site.environment["REMIT_NOTES"])
    folders = [path for path in (*own, *granted.read, *granted.write) if os.path.isdir(path) and path != workspace]
    return {"home": site.scratch.home, "workspace": workspace, "folders": json.dumps(folders)}


def filled(program: AgentProgram, values: Mapping[str, str]) -> AgentProgram:
    """In a file or the session a placeholder stands between quotes, which JSON and TOML escape alike."""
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


def write_files(files: Mapping[str, str], folders: Sequence[str], home: str) -> None:
    """Never through a link, which a precheck may have left."""
    for name in folders:
        _make_folders(home, name if name not in files else os.path.dirname(name))
    for name, content in files.items():
        path = Path(home, name)
        _make_folders(home, os.path.dirname(name))
        if path.is_dir() and not path.is_symlink():
            shutil.rmtree(path)
        path.unlink(missing_ok=True)
        with open(os.open(path, os.O_WRONLY | os.O_CREAT | os.O_EXCL, 0o600), "w", encoding="utf-8") as file:
            file.write(content)


def _make_folders(home: str, name: str) -> None:
    path = Path(home, name)
    for folder in (*reversed(path.parents[: len(Path(name).parts)]), path):
        if folder.is_symlink() or not folder.is_dir():
            folder.unlink(missing_ok=True)
            folder.mkdir(0o700)


def variables(program: AgentProgram, site: Site, *, finds_files_by_home: bool) -> dict[str, str]:
    """Those that it gets beyond the run's own. No proxy knows the way to the gateway."""
    environment = site.environment
    direct = ",".join(filter(None, (environment.get("no_proxy") or environment.get("NO_PROXY"), LOOPBACK)))
    # In a sandbox, its settings appear in the real home.
    home = {"HOME": site.scratch.home} if finds_files_by_home and not site.reach else {}
    return {**home, "no_proxy": direct, "NO_PROXY": direct, **program.env}
