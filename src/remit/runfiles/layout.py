"""Names the files and folders in the home that backups, restores and retention work on."""

from pathlib import Path

from remit.home import CONFIG, WEBHOOK_KEY, Home
from remit.home import MIRRORS as MIRRORS
from remit.home import STORE as STORE

CONFIG_AND_KEYS = (CONFIG, "secrets.key", WEBHOOK_KEY)
DATA_FOLDERS = ("runs", "notes", MIRRORS)
"""With the store and the config and key files, these are all that a backup holds.

The rest of the home is caches, scratch folders and the files of running processes.
"""

SEALED_KEYS = "keys.sealed"
"""The file in a backup that holds those config and key files which only the recovery key may open."""
RECOVERY_KEYS, RECOVERY_SHOWN = "recovery.key", "recovery.shown"
"""The recovery keys, and the record of which one was shown to the user. Neither is ever in a backup."""

RETENTION_CURSOR = "retention.json"
STORE_FILES = (STORE, f"{STORE}-wal", f"{STORE}-shm", RETENTION_CURSOR)
"""The SQLite store and the files that describe it, which make sense only together."""
STAGING_PREFIX = "restoring-"
"""How the name of a restore's folder in scratch/ begins."""


def store_copies_folder(home: Home) -> Path:
    """Return the folder for the copies of the store that are made before each migration."""
    return home.root / "backups"


def replaced_folder(home: Home) -> Path:
    """Return the folder where what has been replaced, as by a restore, is set aside."""
    return home.root / "replaced"


def scratch_folder(home: Home) -> Path:
    return home.root / "scratch"
