"""For a command, the page where the same can be done."""

import re
from dataclasses import dataclass

from markupsafe import Markup

_COMMAND = re.compile(r"remit (?P<verb>(?:secret |token )?[a-z]+)(?: (?P<name>\w[\w.-]*))?(?: --.*| 'TEXT')?")
_PAGES = {
    **dict.fromkeys(("logs", "receipt"), ("/runs/{}", "see the run")),
    **dict.fromkeys(("show", "why"), ("/tasks/{}", "see the task")),
    **dict.fromkeys(("review", "approve"), ("/tasks/{}/review", "review the task")),
    **dict.fromkeys(("allow", "reject", "answer"), ("/inbox", "go to the inbox")),
    **dict.fromkeys(("secret list", "token list"), ("/settings", "see the settings")),
    "run": ("/tasks/{}", "run it from its page"),
    "enable": ("/tasks/{}", "enable it on its page"),
    "resume": ("/tasks/{}", "resume it on its page"),
    "cancel": ("/runs/{}", "cancel it on its page"),
    "edit": ("/tasks/{}/edit", "edit the task"),
    "webhook": ("/tasks/{}/webhook", "make its secret"),
    "runs": ("/runs?task={}", "see its runs"),
    "list": ("/", "see the tasks"),
    "inbox": ("/inbox", "see the inbox"),
    "halt": ("/settings", "lift the halt"),
    "secret set": ("/settings", "set the secret {}"),
}
"""Each with its path, and the words for going there."""


@dataclass(frozen=True)
class Link:
    path: str
    words: str
    command: str

    def around(self, text: str) -> Markup:
        return Markup('<a href="{}" title="{}">{}</a>').format(self.path, self.command, text)


def link_for(command: str) -> Link | None:
    found = _COMMAND.fullmatch(command)
    if not found or found["verb"] not in _PAGES or " --event " in command:  # no page shows an event
        return None
    path, words = (each.format(found["name"] or "") for each in _PAGES[found["verb"]])
    return Link(path, words, command)
