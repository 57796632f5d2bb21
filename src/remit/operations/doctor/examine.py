"""Runs doctor's checks in turn, so that one which hangs or fails does not stop the others."""

import threading
from collections.abc import Callable, Iterable, Iterator
from functools import partial

from remit.control.session import Session
from remit.home import Home
from remit.model.errors import Forbidden, RemitError, Unauthenticated
from remit.operations.doctor import channels, machine, models, polls, scheduler, store
from remit.operations.doctor.agents import check_agents
from remit.operations.doctor.findings import Finding, Installation, NotChecked, failure, split_problem_and_fix, warning
from remit.operations.doctor.servers import check_logins

CHECK_SECONDS = 30.0
_DEFAULT_FIX = "Mend that, and ask again."

Check = Callable[[Installation], Iterable[Finding]]


def run_checks(home: Home, open_session: Callable[[], Session]) -> Iterator[tuple[str, Finding]]:
    """Run every check, and yield each finding with the name of its check.

    `open_session` is called only if the store can be opened without changing it. The session needs the scope `admin`.
    """
    checks: dict[str, Check] = {
        "store": partial(store.check_store, open_session=open_session),
        "config": store.check_config,
        "sandbox": machine.check_sandbox,
        "scheduler": scheduler.check_scheduler,
        "clock": machine.check_clock,
        "models": models.check_models,
        "agents": check_agents,
        "logins": check_logins,
        "channels": channels.check_channels,
        "github": polls.check_polls,
        "disk": machine.check_disk,
    }
    installation = Installation(home)
    for name, check in checks.items():
        for finding in _run_with_deadline(check, installation):
            yield name, finding


def _run_with_deadline(check: Check, installation: Installation) -> list[Finding]:
    """Run one check on a thread, for at most `CHECK_SECONDS`. Any error but a denial of access becomes a finding."""
    findings: list[Finding] = []
    access_errors: list[RemitError] = []

    def collect() -> None:
        try:
            for finding in check(installation):
                findings.append(finding)
        except (Forbidden, Unauthenticated) as error:
            access_errors.append(error)
        except NotChecked as part:
            findings.append(warning(f"Not checked, as it needs the {part}.", f"See to the {part}, and ask again."))
        except RemitError as error:
            findings.append(failure(*split_problem_and_fix(error.message, _DEFAULT_FIX)))
        except Exception as error:
            findings.append(failure(f"The check broke off: {type(error).__name__}: {error}", _DEFAULT_FIX))

    # A daemon, since a call that waits on a dead disk cannot be interrupted.
    (thread := threading.Thread(target=collect, name="doctor", daemon=True)).start()
    thread.join(CHECK_SECONDS)
    if access_errors:
        raise access_errors[0]
    timed_out = warning(
        f"The check did not finish within {CHECK_SECONDS:g} s.", "Ask again when the machine is less busy."
    )
    return [*findings, timed_out] if thread.is_alive() else findings
