"""What holds for an import in any format: each job is a sound draft, or is left out with a reason."""

import json
from pathlib import Path

from remit.control.importing import import_jobs
from remit.importers import find_format
from remit.model.errors import BadInput
from tests.fuzz.manifests import check_stored
from tests.fuzz.targets import check_message

SAMPLES = Path(__file__).parent.parent / "importers" / "samples"


def check_import(data, world, kind, *, system=False):
    """Gives the jobs, if the file is not refused."""
    (file := world.root / "jobs").write_bytes(data)
    try:
        found = find_format(kind, system=system).read(file)
    except BadInput as error:
        return check_message(error.message)
    report = import_jobs(world.session, kind, found, store=False)
    assert [each.job for each in report.jobs] == found.jobs
    drafts = [each for each in report.jobs if each.proposal]
    assert len({each.name for each in drafts}) == len(drafts)
    for each in report.jobs:
        assert each.proposal or (each.change == "left out" and each.job.notes)
        for note in (*found.notes, *each.job.notes):
            check_message(note.place + note.message)
    for each in drafts:
        definition = check_stored(each.proposal, world)
        assert not (each.job.hold_reasons and (definition.schedule or definition.after))
    json.dumps(report.manifest, allow_nan=False, ensure_ascii=False).encode()
    return report.jobs
