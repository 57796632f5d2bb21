"""Finds the issue or pull request that an event is about, which is all that its run may act on."""

from typing import NamedTuple

from remit.model.github.payloads import CHECKS
from remit.model.loose_json import LooseJson


class OwnItems(NamedTuple):
    """The issues or pull requests of one repository that an event is about. A push has none."""

    repository: str
    numbers: tuple[int, ...]


def find_own_items(payload: LooseJson) -> OwnItems:
    """Return the payload's issue or pull request or, for a check, the pull requests whose commit it checked."""
    pulls = (pull for kind in CHECKS for pull in payload[f"{kind}.pull_requests"].objects)
    # GitHub also lists those that other repositories have opened from the branch, under their own numbers.
    checked = (pull for pull in pulls if pull["base.repo.id"].value == payload["repository.id"].value)
    numbers = (item["number"].of_type(int) for item in (payload["issue"], payload["pull_request"], *checked))
    return OwnItems(payload["repository.full_name"].text, tuple(dict.fromkeys(filter(None, numbers))))
