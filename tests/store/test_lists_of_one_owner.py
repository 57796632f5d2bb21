"""A person's inbox and deliveries, and the choice among owners, cost the same however many other rows there are."""

from dataclasses import replace

import pytest
from sqlalchemy import event

from remit.model.delivery import DeliveryStatus
from remit.model.ids import new_id
from remit.model.notices import NoticeKind
from tests.support.receivers import Hook
from tests.support.served import member


def read_lists(tx, owner):
    return [
        tx.inbox.count_open(owner),
        tx.inbox.list_open_of_kinds(owner, [NoticeKind.FAILURE], 50),
        tx.feed.get_notices_after(owner, 0, 50),
        tx.channels.list_trouble(owner),
        tx.metrics.count_undelivered(owner),
        *(tx.inbox.list_newest(owner, 50, dismissed_too=every) for every in (False, True)),
        *(tx.paging.list_notices(owner, every, None, 50).items for every in (False, True)),
        *(tx.outbox.list_newest(owner, 50, status) for status in (None, DeliveryStatus.DEAD)),
        *(tx.paging.list_deliveries(owner, status, None, 50).items for status in (None, DeliveryStatus.DEAD)),
    ]


@pytest.mark.sqlite
def test_the_inbox_and_deliveries_read_no_rows_of_other_owners(world):
    with Hook(400) as hook:
        world.configure(f'[channels.ops]\nwebhook = "{hook.url}"')
        world.ran(shell="false", notify="ops")
    member(world)
    first, steps = world.session.actor.owner, []
    engine = world.store.backend.engine
    event.listen(engine, "checkout", lambda driver, *_: driver.set_progress_handler(lambda: steps.append(1), 1))

    def count_steps():
        with world.store.read() as tx:
            steps.clear()
            assert not any(read_lists(tx, "second"))
            return len(steps)

    before = count_steps()
    with world.store.write() as tx:
        assert all(read_lists(tx, first))
        [delivery], notices = tx.outbox.list_newest(first, 1), tx.inbox.list_newest(first, 9)
        for _ in range(100):
            tx.inbox.add([replace(notice, id=new_id()) for notice in notices])
            tx.outbox.add(replace(delivery, id=new_id()))
    assert 0 < count_steps() <= before


@pytest.mark.sqlite
def test_finding_the_owners_with_queued_runs_does_not_read_the_queue(world):
    world.approved()
    member(world)
    run, steps = world.fire(), []
    event.listen(
        world.store.backend.engine,
        "checkout",
        lambda driver, *_: driver.set_progress_handler(lambda: steps.append(1), 1),
    )

    def count_steps():
        with world.store.read() as tx:
            steps.clear()
            assert tx.ready_runs.list_owners() == [run.owner]
            return len(steps)

    before = count_steps()
    with world.store.write() as tx:
        tx.runs.add([replace(run, id=new_id()) for _ in range(100)])
    assert 0 < count_steps() <= before
