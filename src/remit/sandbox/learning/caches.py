"""Decides which of the caches in the home folder a traced run's proposal should name.

A confined run has a cache of its own, which starts empty. So a folder is proposed only if the job used what was in it
already, since it may not be able to fetch that again, or if the job keeps its own state there.
"""

import os
import time
from collections.abc import Callable, Sequence
from contextlib import suppress

from remit.file_times import CLOCK_TICK
from remit.sandbox.learning.job_text import JobText
from remit.sandbox.learning.stable_paths import ProposalRules
from remit.sandbox.policy.incidental import CallingProcess, is_browser, is_home_cache, is_named_by_job, is_shell
from remit.sandbox.policy.paths import entry_towards, is_within, is_within_any

_MOST_REMEMBERED = 5000


class CacheUse:
    """Records which caches in the home folder, such as ~/.cache/pip, a traced run reads and writes.

    `add_read` is called with each cache from which the run reads a file that was there before it.
    """

    def __init__(
        self, rules: ProposalRules, text: JobText, places: Sequence[str], add_read: Callable[[str], None]
    ) -> None:
        self._rules, self._text, self._add_read = rules, text, add_read
        self._places = tuple(f"{home}/{place}" for home in rules.homes for place in places)
        self._started_at = time.time() - CLOCK_TICK
        self._written: set[str] = set()
        self._with_state: set[str] = set()

    def contains(self, path: str) -> bool:
        return is_home_cache(path, self._rules) or is_within_any(path, self._places)

    def record(self, path: str, caller: CallingProcess, *, writes: bool) -> bool:
        """Deal with a use of a cache in the home folder, and return whether that is what this is."""
        if not self.contains(path):
            return False
        place = next((place for place in self._places if is_within(path, place)), None)
        home = next(home for home in self._rules.homes if is_within(path, home))
        is_written_out = self._text.mentions(os.path.basename(entry_towards(path, home)))
        follows_variable = place and "XDG_CACHE_HOME" in self._text.text
        if (is_written_out or (is_named_by_job(path, caller) and not is_shell(caller))) and not follows_variable:
            return False
        if place and path != place and not is_browser(caller) and "/fontconfig" not in path:
            cache = entry_towards(path, place) if place.endswith("/.cache") else place
            if writes and len(self._written) < _MOST_REMEMBERED:
                self._written.add(cache)
                if follows_variable and self._is_state(path, cache):
                    self._with_state.add(cache)
            with suppress(OSError):
                if os.path.isfile(path) and os.stat(path).st_ctime < self._started_at:
                    self._add_read(cache)
        return True

    def list_write_paths(self, is_read: Callable[[str], bool]) -> list[str]:
        """Return the caches that the run wrote to, and that it also relies on."""
        return [cache for cache in self._written if cache in self._with_state or is_read(cache)]

    def _is_state(self, path: str, cache: str) -> bool:
        """Whether the job itself named this file, as for a list of what it has sent.

        A confined run reaches a lone file through a link, which a rename would replace.
        """
        return self._text.mentions(os.path.basename(path)) and not (path == cache and self._text.renames_a_file())
