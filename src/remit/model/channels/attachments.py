"""Matches a run's artifacts against the names and patterns in `notify.attach`."""

from collections.abc import Sequence
from fnmatch import fnmatchcase

from remit.model.outcome import Artifact


def match_artifacts(patterns: Sequence[str], artifacts: Sequence[Artifact]) -> list[Artifact]:
    return [artifact for artifact in artifacts if any(_matches(pattern, artifact) for pattern in patterns)]


def find_unmatched_patterns(patterns: Sequence[str], artifacts: Sequence[Artifact]) -> list[str]:
    return [pattern for pattern in patterns if not match_artifacts([pattern], artifacts)]


def _matches(pattern: str, artifact: Artifact) -> bool:
    """Whether the pattern matches the artifact's whole name, or its name without its folders."""
    names, wanted = (artifact.name, artifact.name.rpartition("/")[2]), pattern.removeprefix("./")
    return wanted in names or any(fnmatchcase(name, wanted.replace("**/", "*")) for name in names)
