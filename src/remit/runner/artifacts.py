"""Copies the files that an attempt leaves for its owner into the run's artifacts."""

import shutil
import signal
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from remit.model.fast_dataclass import fast_replace
from remit.model.limits import ARTIFACT_SEARCH_SECONDS
from remit.model.outcome import Outcome
from remit.runfiles.artifacts import ArtifactCollector
from remit.runner.attempt_files import AttemptFiles
from remit.runner.job import Job
from remit.runner.sandbox_setup import SandboxSetup


def keep_artifacts(
    outcome: Outcome, job: Job, files: AttemptFiles, sandbox_setup: SandboxSetup | None, patch_folder: str | None
) -> Outcome:
    """Keep the clone's patch, what is in $REMIT_ARTIFACTS and what the task's patterns match, and list them.

    A file that cannot be kept costs a warning, and does not fail the run.
    """
    definition = job.request.definition
    if files.scratch.is_plain_and_empty() and not (definition.artifacts or job.request.attempt > 1):
        return outcome
    may_read = sandbox_setup.path_rules.may_read if sandbox_setup else lambda _: True
    keeper = ArtifactCollector(job.home.artifacts(job.request.run_id), may_read, mask=job.request.mask)
    warnings = list(outcome.warnings)
    try:
        if job.request.attempt > 1:  # only the last attempt's are kept
            shutil.rmtree(job.home.artifacts(job.request.run_id), ignore_errors=True)
        if patch_folder:
            keeper.collect_folder(patch_folder)
        keeper.collect_folder(files.scratch.artifacts, is_own=definition.is_agent)
        if definition.artifacts:
            with _time_limit(ARTIFACT_SEARCH_SECONDS):
                for pattern in definition.artifacts:
                    keeper.collect_matches(Path(definition.workspace), pattern)
    except _SearchTimedOut:
        warnings.append(f"The search for artifacts was stopped after {ARTIFACT_SEARCH_SECONDS} s. Narrow the patterns.")
    except (OSError, RecursionError) as error:
        warnings.append(f"Not all of the run's files could be kept: {error}.")
    return fast_replace(outcome, artifacts=keeper.artifacts, warnings=(*warnings, *keeper.warnings))


class _SearchTimedOut(Exception):
    pass


@contextmanager
def _time_limit(seconds: int) -> Iterator[None]:
    """Interrupt the block after this long. It takes a signal, as a pattern can search for ever without a match."""

    def interrupt(*_: object) -> None:
        raise _SearchTimedOut

    signal.signal(signal.SIGALRM, interrupt)
    signal.alarm(seconds)
    try:
        yield
    finally:
        signal.alarm(0)
