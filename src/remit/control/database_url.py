"""Which PostgreSQL database this process has been told to use, if any."""

import os

from remit.model.errors import BadInput

VARIABLE, FILE_VARIABLE = "REMIT_DATABASE_URL", "REMIT_DATABASE_URL_FILE"
_LONGEST = 8192


def database_url() -> str | None:
    """It may hold a password, and so may a file's name that was typed in the wrong variable. Show neither."""
    if url := os.environ.get(VARIABLE, "").strip():
        return url
    if not (path := os.environ.get(FILE_VARIABLE, "").strip()):
        return None
    _refuse_if_open_to_runs(path := os.path.realpath(os.path.expanduser(path)))
    try:
        with open(path, encoding="utf-8-sig", errors="replace") as file:
            url = file.read(_LONGEST).strip()
    except OSError as error:
        raise BadInput(f"The file that {FILE_VARIABLE} names cannot be read: {error.strerror}.") from error
    if not url or "\n" in url:
        raise BadInput(f"The file that {FILE_VARIABLE} names must hold one line: the database's URL.")
    return url


def _refuse_if_open_to_runs(path: str) -> None:
    from remit.sandbox.system import System

    for folder in System().public(network=False):
        if path.startswith(f"{folder}/"):
            raise BadInput(
                f"The file that {FILE_VARIABLE} names is in {folder}, which runs may read. "
                "Keep it in Remit's home, or under /run."
            )
