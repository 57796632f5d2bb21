"""serve, tick."""

from remit.app import open_session
from remit.cli.options import Json, Yes
from remit.cli.render import words
from remit.cli.server_log import server_log
from remit.cli.signals import on_stop_signal
from remit.cli.terminal import Terminal
from remit.control import halt
from remit.control.session import Session
from remit.model.ids import short
from remit.model.worker import Role
from remit.scheduler.loop import Loop
from remit.scheduler.tally import Sweep, Tally


def serve(yes: Yes = False, as_json: Json = False) -> None:
    """Ctrl-C or SIGTERM lets the runs in hand finish; a second one cancels them."""
    work(open_session(thorough=True), Role.SERVE, as_json)


def tick(yes: Yes = False, as_json: Json = False) -> None:
    """For a machine where cron or a timer drives Remit."""
    work(open_session(), Role.TICK, as_json)


def work(session: Session, role: Role, as_json: bool) -> None:
    tally, stopping, config = Tally(), False, session.config

    def stop() -> None:
        nonlocal stopping
        if stopping:
            log.info("Cancelling %s.", words.counted(loop.running, "run"))
            loop.abort(session.actor.name)
        else:
            if loop.running:
                log.info("Waiting for %s to finish. Stop again to cancel.", words.counted(loop.running, "run"))
            loop.drain()
        stopping = True

    def observe(sweep: Sweep) -> None:
        tally.add(sweep)
        if lines := _log_lines(sweep):
            log.info("%s", "\n".join(lines))

    with (
        server_log(to_stderr=as_json) as log,
        Loop(session.store, session.home, config, role) as loop,
        on_stop_signal(stop),
    ):
        if role is Role.SERVE:
            workers = words.counted(config.scheduler.workers, "worker")
            log.info("Serving %s with %s. Ctrl-C stops.", session.home.root, workers)
        if halted := halt.current(session):
            log.warning("%s", halt.in_words(halted))
        loop.run(observe)
        if not as_json:
            counts = ", ".join(f"{count:,} {name}" for name, count in vars(tally).items() if count)
            log.info("%s: %s.", "Stopped" if role is Role.SERVE else "Swept", counts or "nothing was due")
    if as_json:
        Terminal(as_json).document(vars(tally))


def _log_lines(sweep: Sweep) -> list[str]:
    finished = [
        f"{short(run.id)}  {run.task} {words.status(run)[0]}{f' in {words.took(run)}' if run.started_at else ''}"
        for run in sweep.finished
    ]
    going = [*((run, "will be tried again") for run in sweep.retrying), *((run, "started") for run in sweep.started)]
    return [*finished, *(f"{short(run.id)}  {run.task} {what}" for run, what in going)]
