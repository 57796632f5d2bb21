"""The runner process: it takes jobs from its worker's socket, one at a time, until that closes."""

import gc
import os
import pickle
import select
import signal
import sys
from contextlib import suppress
from multiprocessing.connection import Connection

from remit.model.advice import THIS_TASK, Command, next_step
from remit.model.outcome import Outcome, Reason
from remit.runfiles.progress import write_progress
from remit.runfiles.scratch import remove_spare_folder
from remit.runner.attempt import run_attempt
from remit.runner.code_version import version_on_disk
from remit.runner.job import Job
from remit.runner.preloading import preload_soon
from remit.sandbox.choose import SandboxUnavailable, choose_sandbox
from remit.sandbox.processes.tree import become_subreaper


def main(worker_socket: int, sandbox: str, worker_version: str) -> None:
    """Serve the worker. `sandbox` names one to try out ahead of the first job, or is empty."""
    if version_on_disk() != worker_version:
        return  # its job is left unread, from which the worker knows that nothing began
    become_subreaper()
    descriptor = os.dup(worker_socket)  # low enough for `select`, and closed to commands
    os.close(worker_socket)
    # A service manager signals every process at once. The worker decides what that means for a run.
    for number in (signal.SIGTERM, signal.SIGINT, signal.SIGHUP):
        signal.signal(number, lambda *_: None)
    if sandbox:
        with suppress(SandboxUnavailable):  # the job will ask again, and report it
            choose_sandbox(sandbox)
    gc.freeze()
    gc.set_threshold(100_000)  # At the usual 700, a quarter of the time to load an agent goes to looking for garbage.
    with Connection(descriptor) as worker, suppress(EOFError, ConnectionError):
        while True:
            # Asleep in a read, it would also be woken each time that the worker takes its answer.
            select.select([descriptor], [], [])
            if isinstance(job := worker.recv(), Job):
                if not job.request.authority.permissions.unconfined:
                    preload_soon()
                _send_outcome(worker, job, _explain_error_by_upgrade(run_attempt(job, worker), worker_version))
    remove_spare_folder()
    gc.freeze()  # or Python would search an agent's libraries for garbage on its way out


def _explain_error_by_upgrade(outcome: Outcome, worker_version: str) -> Outcome:
    """Put an internal error down to an upgrade, if Remit's files have changed.

    An engine is imported once its job is known, which fails if the files are being replaced just then.
    """
    if outcome.reason is not Reason.INTERNAL_ERROR or version_on_disk() == worker_version:
        return outcome
    detail, advice = (
        "Remit was being upgraded as it started. No work began.",
        next_step("To run it now", Command("run", THIS_TASK)),
    )
    return Outcome(Reason.UNAVAILABLE, detail, advice=advice)


def _send_outcome(worker: Connection, job: Job, outcome: Outcome) -> None:
    try:
        worker.send_bytes(pickle.dumps(outcome))
    except ConnectionError:
        # For whoever settles the run in the dead worker's place.
        write_progress(job.home.progress(job.request.run_id), outcome.sandbox, outcome.usage)
        raise


if __name__ == "__main__":
    main(int(sys.argv[1]), *sys.argv[2:])
