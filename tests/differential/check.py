"""The check: a confined job does what it does bare, or it is told no, loses nothing, and names a repair that works."""

import re
import subprocess

from tests.differential.effects import list_differences, list_losses

MOST_REPAIRS = 4
_TOO_WIDE = re.compile(r"--allow-(?:host any|(?:read|write) '?/(?:tmp/?\*?)?'?)(?: |$)")
_MOST_SHOWN = 8


class Fault(AssertionError):
    """A way in which a confined job differed from the same job run bare."""

    def __init__(self, kind, *details):
        super().__init__("\n".join([kind, *details]))
        self.kind = kind


def run_nights_bare(machine):
    machine.restore()
    return [machine.run_bare(number) for number in range(1, machine.job.nights + 1)]


def check(machine, bare_nights, most_repairs=MOST_REPAIRS):
    """Raises Fault, or gives the repairs that it took. After each, the nights start again from the same files."""
    repairs = []
    while found := _find_refused_run(machine, bare_nights, repairs):
        refused, differences = found
        if not refused.repair:
            raise _fault("It did not succeed, and names no repair.", refused, repairs, differences)
        if refused.repair in repairs or len(repairs) == most_repairs:
            raise _fault("Its repairs do not mend it.", refused, repairs, differences)
        if _TOO_WIDE.search(refused.repair):
            raise _fault("Its repair is too wide.", refused, repairs)
        try:
            machine.repair(refused.repair)
        except subprocess.CalledProcessError as error:
            raise _fault("Its repair is not accepted.", refused, repairs, [error.stderr.decode()]) from None
        repairs.append(refused.repair)
    return repairs


def _find_refused_run(machine, bare_nights, repairs):
    """The first night that did not end as it does bare, and says so, with its differences. None if all did the same."""
    machine.restore()
    for number, bare in enumerate(bare_nights, 1):
        job_run = machine.run_confined(number)
        differences = list_differences(bare.after, job_run.after)
        if job_run.seems_well == bare.seems_well and not differences:
            continue
        if job_run.seems_well:
            details = [f"night {number}", *(differences or [f"bare: {bare.report}"])]
            raise _fault("It succeeded as a different job.", job_run, repairs, details)
        if losses := list_losses(job_run.before, bare.after, job_run.after):
            raise _fault("It lost data.", job_run, repairs, [f"night {number}", *losses])
        return job_run, differences
    return None


def _fault(kind, job_run, repairs, details=()):
    history = [f"after: {each}" for each in repairs]
    return Fault(kind, *details[:_MOST_SHOWN], *history, job_run.report.rstrip()[-2000:], f"repair: {job_run.repair}")
