"""What a runner asks its worker when a script has changed, and the answer, which only the store can give."""

from collections.abc import Mapping
from typing import NamedTuple

from remit.model.access.scripts import Script


class ScriptQuery(NamedTuple):
    """A runner's question of whether its attempt may go on with scripts that have changed."""

    scripts: list[Script]
    """The changed scripts, as they are now."""
    texts: Mapping[str, str]
    """What they hold, by digest. It has not been masked."""
    paths: list[str]
    """The files and links by which a task could have made these changes."""
    changed_at: list[float]
    """When each of those that exist was last changed, in seconds since the epoch."""
    has_begun: bool
    """Whether the attempt has run anything, and so could have made the changes itself."""


class ScriptAnswer(NamedTuple):
    """A worker's answer to a `ScriptQuery`."""

    texts: Mapping[str, str]
    """The approved and the present texts, by digest, with the values of the owner's secrets masked."""
    reason_to_stop: str | None
    """Why the changes must be reviewed first, as the end of a sentence. None if the attempt may go on."""
