"""Real repositories, made and read with real git."""

import os
import subprocess
from pathlib import Path

from remit.control.accounts import people
from remit.control.session import Session
from remit.model.access.actor import Actor
from remit.model.grants.grant import Rights

ENV = {
    "PATH": "/usr/local/bin:/usr/bin:/bin",
    "GIT_CONFIG_GLOBAL": os.devnull,
    **{f"GIT_{who}_{what}": "anna" for who in ("AUTHOR", "COMMITTER") for what in ("NAME", "EMAIL")},
}


def sh(folder, script):
    done = subprocess.run(["sh", "-ec", script], cwd=folder, env=ENV, capture_output=True, text=True)
    assert done.returncode == 0, done.stderr
    return done.stdout.strip()


def make_checkout(folder):
    folder.mkdir(parents=True)
    sh(
        folder,
        """git init -q -b main --template=; echo one > lid.txt; echo old > old.txt; echo build/ > .gitignore
        git add .; git commit -qm First
        git checkout -qb fix; echo two > lid.txt; git commit -qam Second; git checkout -q main""",
    )
    return folder


def link(folder, path, url, commit):
    """Commit a submodule without checking it out."""
    sh(
        folder,
        f"""git update-index --add --cacheinfo 160000,{commit},{path}; mkdir -p {path}
        git config -f .gitmodules submodule.{path}.path {path}; git config -f .gitmodules submodule.{path}.url {url}
        git add .gitmodules; git commit -qm Link""",
    )


def contents(folder):
    return {path: path.read_bytes() for path in Path(folder).rglob("*") if path.is_file()}


def patch_of(world, run):
    return Path(world.home.artifacts(run["id"]), "changes.patch")


def become_member(world, **bounds):
    """From here on the world acts for them. Gives the admin's session."""
    admin = world.session
    people.add(admin, "mia", allow=Rights(**{kind: tuple(map(str, given)) for kind, given in bounds.items()}))
    world.session = Session(world.store, world.home, Actor("mia", "mia"))
    return admin


def proposing(world, **keys):
    """An approved task that changes a file on GitHub, and may have a pull request opened."""
    task = {"repository": "github:acme/shop", "shell": "echo new > lid.txt", "permissions": {"pull_request": True}}
    return world.approved(confined=True, **task | keys)
