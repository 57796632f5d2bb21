"""What backups, restores and retention keep in the home, and which of its entries make up its state."""

from pathlib import Path

from remit.home import CONFIG, WEBHOOK_KEY, Home
from remit.home import MIRRORS as MIRRORS
from remit.home import STORE as STORE

FILES = (CONFIG, "secrets.key", WEBHOOK_KEY)
FOLDERS = ("runs", "notes", MIRRORS)
"""With the store, all that a backup draws on. The rest is caches, scratch and signs of life."""

SEALED = "keys.sealed"
"""In a backup, it has those of the FILES that only the recovery key may open."""
RECOVERY_KEYS, RECOVERY_SHOWN = "recovery.key", "recovery.shown"
"""These are never in a backup."""

LEDGER = "retention.json"
OF_THE_STORE = (STORE, f"{STORE}-wal", f"{STORE}-shm", LEDGER)
"""These make sense only with each other."""
STAGING_PREFIX = "restoring-"


def copies(home: Home) -> Path:
    """Of the store, from before each migration."""
    return home.root / "backups"


def replaced(home: Home) -> Path:
    return home.root / "replaced"


def scratch(home: Home) -> Path:
    return home.root / "scratch"
