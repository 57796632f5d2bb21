"""Fills in an agent's placeholders, and puts its settings in its private home."""

import json
import os
import shutil
from collections.abc import Mapping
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


def write_files(files: Mapping[str, str], home: str) -> None:
    """Never through a link: one may lead to the owner's own settings, or have been left by a precheck."""
    for name, content in files.items():
        path = Path(home, name)
        for folder in reversed(path.parents[: len(Path(name).parts)]):
            if folder.is_symlink() or not folder.is_dir():
                folder.unlink(missing_ok=True)
                folder.mkdir(0o700)
        if path.is_dir() and not path.is_symlink():
            shutil.rmtree(path)
        path.unlink(missing_ok=True)
        with open(os.open(path, os.O_WRONLY | os.O_CREAT | os.O_EXCL, 0o600), "w", encoding="utf-8") as file:
            file.write(content)


def variables(program: AgentProgram, environment: Mapping[str, str], home: str) -> dict[str, str]:
    """Those that it gets beyond the run's own. No proxy knows the way to the gateway."""
    direct = ",".join(filter(None, (environment.get("no_proxy") or environment.get("NO_PROXY"), LOOPBACK)))
    return {"HOME": home, "no_proxy": direct, "NO_PROXY": direct, **program.env}
