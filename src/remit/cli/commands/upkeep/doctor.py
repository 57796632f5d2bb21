"""`remit doctor`, which checks the installation and prints each finding with its fix."""

import typer

from remit.app import open_session
from remit.cli.exit_codes import NOT_SUCCEEDED
from remit.cli.options import Json
from remit.cli.terminal import Terminal
from remit.home import Home
from remit.model.messages.wording import format_count
from remit.operations.doctor.examine import run_checks
from remit.operations.doctor.findings import Verdict

_COLOURS = {Verdict.OK: "green", Verdict.WARNING: "yellow", Verdict.FAILURE: "bold red"}


def doctor(as_json: Json = False) -> None:
    """It changes nothing, spends no tokens and sends no message. The exit status is 1 if a check fails."""
    out, checks = Terminal(as_json), []
    for name, finding in run_checks(Home.locate(), open_session):
        checks.append({"name": name, **vars(finding)})
        if not as_json:
            status = (f"{finding.status:<8}", _COLOURS[finding.status])
            fix = [("fix     ", "dim"), (finding.fix, "cyan")] if finding.fix else None
            out.print_fields([(name, [status, finding.message]), ("", list(fix) if fix else None)])
    warnings, failures = (
        sum(check["status"] is kind for check in checks) for kind in (Verdict.WARNING, Verdict.FAILURE)
    )
    if as_json:
        out.print_json({"ok": not failures, "checks": checks})
    else:
        out.print_line()
        out.print_line(f"{format_count(failures, 'failure')}, {format_count(warnings, 'warning')}.")
    if failures:
        raise typer.Exit(NOT_SUCCEEDED)
