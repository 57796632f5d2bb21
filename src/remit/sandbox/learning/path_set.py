"""A set of paths to grant, which stays small by putting a folder in place of its many files."""

import os
import re
from collections import defaultdict
from collections.abc import Callable, Iterable, Iterator

from remit.model.access.permissions import covers_path, is_pattern
from remit.sandbox.learning.obstacles import CannotLearn, quote_path
from remit.sandbox.learning.stable_paths import ProposalRules
from remit.sandbox.policy.paths import parents

MANY = 5
"""This many entries of one folder are proposed as the folder."""
SCREENFUL = 12
"""A proposal has no more paths of one kind, as far as folders can stand for them."""

_MANY_AT_ANY_DEPTH = 8
_MOST_PROPOSED = 40
_MOST_KEPT = 2000


class PathSet:
    """Paths and patterns. It never folds them into the root, a home folder or /tmp."""

    def __init__(self, rules: ProposalRules, paths: Iterable[str] = ()) -> None:
        self._rules = rules
        self._paths: set[str] = set()
        self._by_folder: dict[str, set[str]] = defaultdict(set)
        self._patterns: dict[str, set[str]] = defaultdict(set)
        """The patterns among the paths, by their folder."""
        for path in sorted(paths):
            self.add(path)

    def __iter__(self) -> Iterator[str]:
        """Yield the paths that no other covers, in order."""
        return (path for path in sorted(self._paths) if not self._is_covered_by_other(path))

    def __contains__(self, path: str) -> bool:
        return path in self._paths

    def covers(self, path: str) -> bool:
        return path in self._paths or self._is_covered_by_other(path)

    def add(self, path: str) -> None:
        """Add a path or a pattern. Raises CannotLearn if there are too many to keep."""
        if self.covers(path):
            return
        self._insert(path)
        folder = os.path.dirname(path)
        if len(self._by_folder[folder]) >= MANY and not self._rules.is_too_broad(folder):
            self._replace(self._by_folder[folder])
            self.add(folder)
        elif len(self._paths) > _MOST_KEPT:
            self._shrink(_MOST_KEPT // 4, _MOST_KEPT // 2)

    def summarize(self) -> tuple[str, ...]:
        """Return about a screenful of paths that cover all of these. Raises CannotLearn if there are none."""
        self._fold_folders(0, _MANY_AT_ANY_DEPTH, self._rules.is_too_broad)
        self._shrink(SCREENFUL, _MOST_PROPOSED)
        return tuple(self)

    def _shrink(self, wanted: int, most: int) -> None:
        self._fold_folders(wanted, 2, self._rules.is_too_broad)
        self._fold_into_patterns(wanted)
        self._fold_folders(most, MANY, self._rules.is_never_proposed)
        if len(self._paths) > most:
            folder = max(self._by_folder, key=lambda folder: len(self._by_folder[folder]))
            raise CannotLearn(f"It uses too many files directly in {quote_path(folder)}. Give it a folder of its own.")

    def _fold_folders(self, wanted: int, least: int, is_barred: Callable[[str], bool]) -> None:
        """Put folders in place of `least` or more paths below them, deepest first, until only `wanted` are left."""
        self._replace(self._paths.difference(self))
        for depth in range(max((path.count("/") for path in self._paths), default=0) - 1, 0, -1):
            groups = defaultdict(list)
            for path in self._paths:
                if len(names := path.split("/", depth + 1)) > depth + 1:
                    groups["/".join(names[:-1])].append(path)
            for folder, paths in sorted(groups.items(), key=lambda group: (-len(group[1]), group[0])):
                if len(self._paths) > wanted and len(paths) >= least and not is_barred(folder):
                    self._replace(paths, folder)

    def _fold_into_patterns(self, wanted: int) -> None:
        """Put patterns in place of many names in one folder that start alike, or else end alike."""
        for shape, template in ((r"^\.?[^\W\d_]{3,}?[-_.\d]|^[^\W\d_]{3}", "{}*"), (r"(?<=.)\.\w+$", "*{}")):
            groups = defaultdict(list)
            for path in self._paths:
                folder, name = os.path.split(path)
                if (part := re.search(shape, name)) and not self._rules.is_hidden_in_home(path):
                    groups[os.path.join(folder, template.format(part[0].rstrip("0123456789")))].append(path)
            for pattern, paths in sorted(groups.items()):
                covered = [path for path in paths if covers_path(pattern, path)]
                if len(self._paths) > wanted and len(covered) >= MANY:
                    self._replace(covered, pattern)

    def _is_covered_by_other(self, path: str) -> bool:
        for folder in parents(path):
            if folder in self._paths:
                return True
            if folder in self._patterns and any(
                each != path and covers_path(each, path) for each in self._patterns[folder]
            ):
                return True
        return False

    def _insert(self, path: str) -> None:
        self._paths.add(path)
        self._by_folder[os.path.dirname(path)].add(path)
        if is_pattern(path):
            self._patterns[os.path.dirname(path)].add(path)

    def _replace(self, paths: Iterable[str], replacement: str | None = None) -> None:
        for path in list(paths):
            self._paths.remove(path)
            for index in (self._by_folder, self._patterns):
                index[folder := os.path.dirname(path)].discard(path)
                if not index[folder]:
                    del index[folder]
        if replacement:
            self._insert(replacement)
