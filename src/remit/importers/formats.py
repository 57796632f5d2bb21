"""The table of formats that can be imported, with what to tell someone who is leaving each scheduler."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import partial
from pathlib import Path

from remit.importers import agentcli, crontab, openclaw, openclaw_scheduler, systemd
from remit.importers.job import ImportNote, ParsedJobs, UnusableJob
from remit.importers.parse_json import read_input
from remit.model.errors import BadInput
from remit.model.text.spelling import did_you_mean


@dataclass(frozen=True)
class ImportFormat:
    """One scheduler's format: its parser, and advice for the user."""

    name: str
    parse: Callable[[Sequence[Path | None]], ParsedJobs]
    list_command: str
    """The command that prints the jobs."""
    differences: str
    """How Remit runs the jobs differently."""
    switch_off: str
    """How to disable a job in the old scheduler."""

    def read(self, *files: Path | None) -> ParsedJobs:
        """Parse the jobs in `files`, of which most formats take only one. None is standard input.

        It raises BadInput only for a fault in the file as a whole. A faulty job is returned, marked as left out.
        """
        try:
            parsed = self.parse(files)
            if not parsed.jobs:
                raise BadInput("There are no jobs here.")
        except (BadInput, UnusableJob) as error:
            fault = error.message if isinstance(error, BadInput) else f"{error.note.place} {error.note.message}"
            usage = f"`{self.list_command} | remit import {self.name} -`"
            names = ", ".join(str(file or "Standard input") for file in files)
            raise BadInput(f"{names[:1000]}: {fault} One way to import: {usage}") from error
        first_places: dict[str, str] = {}
        for job in parsed.jobs:
            if not job.is_left_out and first_places.setdefault(job.import_id, job.place) != job.place:
                job.leave_out(
                    ImportNote.of(
                        job.place, f"has the id or name of {first_places[job.import_id]}. Give it an id of its own."
                    )
                )
        return parsed


def _from_one_file(parse: Callable[[bytes], ParsedJobs]) -> Callable[[Sequence[Path | None]], ParsedJobs]:
    """Return a parser of files for a format that has all of its jobs in one."""

    def parse_file(files: Sequence[Path | None]) -> ParsedJobs:
        if len(files) != 1:
            raise BadInput("Import one file at a time.")
        return parse(read_input(files[0]))

    return parse_file


_SYSTEMD_DIFFERENCES = (
    "Unlike systemd, Remit starts a run up to 6 hours late after downtime even without Persistent=, and keeps output "
    "in the run's transcript. A command gets its unit's variables, and none from the user's session."
)
_CRON_DIFFERENCES = (
    "Unlike cron, Remit ends what a command leaves in the background, overlaps at most 4 runs of a task, starts a late "
    "run after downtime, and keeps output in the run's transcript. PATH is /usr/bin:/bin unless the crontab sets it."
)
_NO_INHERITANCE = "A command gets your PATH and its own variables, and none from the old scheduler's environment."
_SCHEDULER_SWITCH_OFF = (
    "Keep a copy, as it prunes disabled jobs, and switch a job off with: openclaw-scheduler jobs disable ID"
)
_SYSTEM_CRONTAB = ImportFormat(
    "crontab --system",
    _from_one_file(partial(crontab.read, system=True)),
    "cat /etc/crontab",
    _CRON_DIFFERENCES,
    "Switch a job off by putting # before its line in the file.",
)
FORMATS = {
    import_format.name: import_format
    for import_format in (
        ImportFormat(
            "crontab",
            _from_one_file(crontab.read),
            "crontab -l",
            _CRON_DIFFERENCES,
            "Switch a job off by putting # before its line, with: crontab -e",
        ),
        ImportFormat(
            "systemd",
            systemd.read,
            "systemctl cat NAME.timer NAME.service",
            _SYSTEMD_DIFFERENCES,
            "Switch a timer off, adding --user if it is a user's, with: systemctl disable --now NAME.timer",
        ),
        ImportFormat(
            "openclaw",
            _from_one_file(openclaw.read),
            "openclaw cron list --all --json",
            _NO_INHERITANCE,
            "Set a heartbeat's `every` to 0m, and switch a job off with: openclaw cron disable ID",
        ),
        ImportFormat(
            "openclaw-scheduler",
            _from_one_file(openclaw_scheduler.read),
            "openclaw-scheduler jobs list --json",
            f"{_NO_INHERITANCE} It starts in your home folder.",
            _SCHEDULER_SWITCH_OFF,
        ),
        ImportFormat(
            "agentcli",
            _from_one_file(agentcli.read),
            "cat MANIFEST.json",
            f"{_NO_INHERITANCE} Relative paths start from the folder that you import in.",
            'Switch a job off by giving it "enabled": false, and applying the manifest with agentcli again.',
        ),
    )
}


def find_format(name: str, *, system: bool = False) -> ImportFormat:
    """Return the format with this name, or raise BadInput. `system` selects the crontab that has a user column."""
    if not (import_format := FORMATS.get(name.strip().lower())):
        hint = did_you_mean(name, FORMATS, f"The formats are: {', '.join(FORMATS)}.")
        raise BadInput(f"{name[:80]!r} is not a format. {hint}")
    if system and import_format.name != "crontab":
        raise BadInput("--system goes with the format crontab.")
    return _SYSTEM_CRONTAB if system else import_format
