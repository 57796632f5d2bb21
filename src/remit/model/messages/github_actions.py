"""Writes the message that asks a person to confirm what a run wants done on GitHub."""

import re

from remit.model.advice import Command, join_lines, next_step
from remit.model.github.actions import GitHubAction
from remit.model.ids import shorten_id
from remit.model.messages.approval_request import quote_text
from remit.model.run import Run

_DISARMING_SPACE = re.compile("(?<=[@!<])\u200b|\u200b(?=/)")


def write_confirmation_request(run: Run, repository: str, notice_id: str) -> str:
    assert run.outcome
    short_id = choose_confirmation_id(run, notice_id)
    lines = [f"{run.task} has succeeded, and waits for you to confirm this on {repository}."]
    for action in run.outcome.github_actions:
        lines.append(f"{action.headline}{':' if action.texts else '.'}")
        if action.texts:
            lines.append(quote_text(format_texts(action), Command("receipt", shorten_id(run.id))))
    steps = next_step("To send it", Command("allow", short_id)), next_step("To drop it", Command("reject", short_id))
    return join_lines([*lines, *steps])


def choose_confirmation_id(run: Run, notice_id: str) -> str:
    """Return the id to allow or reject: the run's, or the notice's if the run's was used to let it start."""
    return shorten_id(notice_id if run.extras.count("allowed") else run.id)


def format_texts(action: GitHubAction) -> str:
    """Join all that an action will post into one text, without the zero-width spaces that disarm it."""
    joined = "\n\n".join(f"{place}: {text}" if place else text for place, text in action.texts)
    return _DISARMING_SPACE.sub("", joined)
