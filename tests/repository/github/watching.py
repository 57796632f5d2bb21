"""What the tests of GitHub's events share."""

import json

from remit.control.webhooks.receive import read_event_body
from tests.repository.checkouts import sh


def watching(world, *events, name="job", task=(), **filters):
    """Enable a confined task for these events of acme/shop. With no work given, its runs wait for a person."""
    work = {} if {"prompt", "shell"} & set(task) else {"approval": "required", "shell": "true"}
    keys = {"repository": "github:acme/shop", "github": {"events": list(events), **filters}} | work | dict(task)
    world.approved(name, enable=True, confined=True, **keys)


def origins(world, name="job"):
    return [run["origin"] for run in world.runs(name)]


def payloads(world, name="job"):
    return [json.loads(read_event_body(world.session, name, run["id"])) for run in world.runs(name)]


def deliver(sender, github, kind, action, by, **parts):
    """Send what GitHub's webhook would, and return the answer."""
    shared = {"action": action, "repository": {"id": github.id, "full_name": github.name}, "sender": github.user(by)}
    return sender.github(kind, shared | parts).json()


def open_from_fork(github, shop, script="echo theirs > lid.txt"):
    """Open a stranger's pull request, whose commit is on none of the repository's branches."""
    pull = github.add_pull("main", by="stranger", draft=False)
    pull["head"]["repo"] = {"id": 2, "full_name": "stranger/shop"}
    push_to_fork(github, shop, pull, script)
    return pull


def push_to_fork(github, shop, pull, script):
    push = f"git push -qf {github.folder} HEAD:refs/pull/{pull['number']}/head"
    sh(shop, f"git checkout -q --detach; {script}; git add -A; git commit -qm Theirs; {push}")
