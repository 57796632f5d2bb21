"""Keeps Java in the folder that it was started in.

As it starts, Java enters /tmp/hsperfdata_USER to publish its counters. To come back it must have opened the folder that
it left, and if the run may not list that, as with cron's home folder, Java silently stays where it is.
"""

import os
from contextlib import suppress

from remit.home import account_name
from remit.sandbox.policy.path_rules import PathRules

_COUNTERS_FOLDER = f"/tmp/hsperfdata_{account_name()}"
_MODE_THAT_JAVA_DISTRUSTS = 0o770


def keep_java_in_place(path_rules: PathRules) -> dict[str, str]:
    """Keep Java out of the folder for its counters, and return any environment variable that this takes."""
    if (folder := path_rules.view.host_path(_COUNTERS_FOLDER)) != _COUNTERS_FOLDER:
        _make_distrusted_folder(folder)
        return {}
    # The machine's folder is not the run's to change. Java prints a line about the variable, so it is a last resort.
    usual_starts = (path_rules.confinement.workspace, path_rules.confinement.authority.user_home)
    if path_rules.may_list(folder) and not all(map(path_rules.may_list, usual_starts)):
        return {"JAVA_TOOL_OPTIONS": "-XX:-UsePerfData"}
    return {}


def _make_distrusted_folder(folder: str) -> None:
    with suppress(OSError):
        os.mkdir(folder)
    with suppress(OSError):  # Java also keeps out of a file or a link that a run has left there
        descriptor = os.open(folder, os.O_RDONLY | os.O_DIRECTORY | os.O_NOFOLLOW)
        try:
            os.fchmod(descriptor, _MODE_THAT_JAVA_DISTRUSTS)
        finally:
            os.close(descriptor)
