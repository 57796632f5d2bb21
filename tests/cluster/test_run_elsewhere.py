"""`remit run`, while a worker on another node has the run."""

import threading
from types import SimpleNamespace

from remit.cli.running import _wait_for_other_worker
from remit.model.ids import shorten_id
from remit.runner.job import OwnerQuestion
from remit.scheduler.settle import record_questions


def test_it_says_how_to_answer_a_question(shared):
    shared.approved()
    run, [claim] = shared.fire(), shared.claim()
    with shared.store.write() as tx:
        record_questions(tx, {claim.attempt: OwnerQuestion("Which?", 60)})
    told, is_told = [], threading.Event()
    stderr = SimpleNamespace(print_paragraph=lambda line, _: (told.append(line), is_told.set()))
    (printer := threading.Thread(target=is_told.wait, args=(30,))).start()

    _wait_for_other_worker(stderr, shared.session, run, printer, threading.Event())

    assert told == [f"job is waiting for you: remit answer {shorten_id(run.id)} 'TEXT'"]


def test_an_interrupt_while_the_store_is_away_cancels_the_run_when_it_is_back(shared, postgres):
    shared.approved()
    run, warnings, interrupted = shared.fire(), [], threading.Event()
    allow = f"ALTER DATABASE {shared.url.rpartition('/')[2]} ALLOW_CONNECTIONS"
    postgres.execute(f"{allow} false")
    shared.store.backend.engine.dispose()
    stderr = SimpleNamespace(print_warning=lambda line: (warnings.append(line), postgres.execute(f"{allow} true")))
    interrupted.set()

    _wait_for_other_worker(stderr, shared.session, run, threading.Thread(), interrupted)

    assert shared.receipt(run.id)["status"] == "cancelled"
    assert ["is not cancelled yet" in each for each in warnings] == [True]
