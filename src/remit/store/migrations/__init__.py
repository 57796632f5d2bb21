"""Runs the Alembic migrations. A new migration goes in `versions/`, and its id in `schema.VERSION`."""

from alembic import command
from alembic.config import Config
from alembic.script import ScriptDirectory
from sqlalchemy import Connection


def _config() -> Config:
    config = Config()
    config.set_main_option("script_location", "remit.store:migrations")
    return config


def is_known(version: str) -> bool:
    """Whether this release has the migration `version`. An unknown one was made by a newer Remit."""
    return any(script.revision == version for script in ScriptDirectory.from_config(_config()).walk_revisions())


def migrate(connection: Connection) -> None:
    """Upgrade the store to the latest format, within the connection's transaction."""
    config = _config()
    config.attributes["connection"] = connection
    command.upgrade(config, "head")
