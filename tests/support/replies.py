"""Replying to a run in a `World`."""

from remit.control.runs.reply import reply_to_run
from remit.model.worker import Role


def replied(world, run, text):
    """The receipt of a reply to a run, which this node has carried out."""
    with world.loop(Role.RUN) as loop:
        fired = reply_to_run(world.session, run["id"], text, reserved_for=loop.id)
        loop.run(lambda _: None)
    return world.receipt(fired.id)
