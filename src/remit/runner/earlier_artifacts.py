"""Gives a reply the files that the conversation has left in $REMIT_ARTIFACTS."""

import shutil
from contextlib import suppress
from pathlib import Path

from remit.home import Home
from remit.model.errors import Refused
from remit.model.reply import Reply
from remit.runfiles.artifacts import verified_artifact_path


def restore_artifacts(reply: Reply, home: Home, folder: str) -> None:
    """Copy the files into `folder`. One that retention has removed, or that fails its hash, is left out."""
    if not (run := reply.run_with_artifacts):
        return
    for artifact in run.outcome.artifacts:
        if artifact.is_own:
            with suppress(Refused):
                source, target = verified_artifact_path(home.artifacts(run.id), artifact), Path(folder, artifact.name)
                target.parent.mkdir(parents=True, exist_ok=True)
                shutil.copyfile(source, target)
