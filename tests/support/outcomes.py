"""Runs that end as a test says, with no process started."""

from remit.model.outcome import Outcome
from remit.scheduler.settle import settle


def ended_as(world, outcome, name="job"):
    """The receipt of a run by hand whose attempt reported this outcome."""
    fired = world.fire(name)
    [claim] = world.claim()
    with world.store.write() as tx:
        settle(tx, {claim.attempt: outcome})
    return world.receipt(fired.id)


def exited_0_after(world, *refusals, name="job", **more):
    return ended_as(world, Outcome(exit_code=0, sandbox="bubblewrap", refusals=refusals, **more), name)
