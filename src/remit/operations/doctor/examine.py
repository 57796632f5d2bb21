"""Runs each check in turn, and lets none of them hang or spoil another."""

import threading
from collections.abc import Callable, Iterable, Iterator
from functools import partial

from remit.control.session import Session
from remit.home import Home
from remit.model.errors import Forbidden, RemitError, Unauthenticated
from remit.operations.doctor import channels, machine, models, scheduler, store
from remit.operations.doctor.agents import agents
from remit.operations.doctor.findings import Finding, Installation, NotChecked, Verdict, failure, told, warning

CHECK_SECONDS = 30.0

Check = Callable[[Installation], Iterable[Finding]]


def examine(home: Home, open_session: Callable[[], Session]) -> Iterator[tuple[str, Finding]]:
    """It opens the session itself, if the store allows, and then needs the scope `admin`."""
    checks: dict[str, Check] = {
        "store": partial(store.store, open_session=open_session),
        "config": store.config,
        "sandbox": machine.sandbox,
        "scheduler": scheduler.scheduler,
        "clock": machine.clock,
        "models": models.models,
        "agents": agents,
        "channels": channels.channels,
        "disk": machine.disk,
    }
    installation = Installation(home)
    for name, check in checks.items():
        for finding in _bounded(check, installation):
            yield name, finding


def _bounded(check: Check, installation: Installation) -> list[Finding]:
    found: list[Finding] = []
    refusals: list[RemitError] = []

    def work() -> None:
        try:
            for finding in check(installation):
                found.append(finding)
        except (Forbidden, Unauthenticated) as error:
            refusals.append(error)
        except NotChecked as part:
            found.append(warning(f"Not checked, as it needs the {part}.", f"See to the {part}, and ask again."))
        except RemitError as error:
            found.append(told(Verdict.FAILURE, error, "Mend that, and ask again."))
        except Exception as error:
            found.append(failure(f"The check broke off: {type(error).__name__}: {error}", "Mend that, and ask again."))

    # A daemon, since a call that waits on a dead disk cannot be interrupted.
    (thread := threading.Thread(target=work, name="doctor", daemon=True)).start()
    thread.join(CHECK_SECONDS)
    if refusals:
        raise refusals[0]
    late = warning(f"The check did not finish within {CHECK_SECONDS:g} s.", "Ask again when the machine is less busy.")
    return [*found, late] if thread.is_alive() else found
