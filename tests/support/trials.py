"""Tries a definition out, in a world."""

import json

from remit.control.runs import trials
from remit.model.worker import Role


def offer(world, name="job", session=None, **keys):
    """The offer of a trial of a manifest with this one task. One with no work runs `true`."""
    keys = ({} if "prompt" in keys else {"shell": "true"}) | {"timezone": "UTC"} | keys
    (path := world.work / "tried.json").write_text(json.dumps({"tasks": {name: keys}}))
    return trials.offer_from_manifest(session or world.session, path, None)


def queue_trial(world, name="job", **keys):
    return trials.start_trial(world.session, offer(world, name, **keys))


def tried(world, name="job", given=(), **keys):
    """The receipt of a trial."""
    with world.loop(Role.RUN) as loop:
        run = trials.start_trial(world.session, offer(world, name, **keys), given, reserved_for=loop.id)
        loop.run(lambda _: None)
    return world.receipt(run.id)
