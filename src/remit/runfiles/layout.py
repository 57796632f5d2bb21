"""What backups, restores and retention keep in the home, and which of its entries make up its state."""

from pathlib import Path

from remit.home import Home

STORE = "remit.db"
FILES = ("config.toml", "secrets.key", "webhook.key")
MIRRORS = "mirrors"
FOLDERS = ("runs", "notes", MIRRORS)
"""With the store, all that a backup draws on. The rest is caches, scratch and signs of life."""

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
