"""Finds the page on which a person can do what a suggested command does."""

from urllib.parse import quote

from remit.model.advice import Command, Step, Verb, list_steps
from remit.model.fast_dataclass import frozen

_RUN, _TASK, _INBOX = ("/runs/{}", "see the run"), ("/tasks/{}", "see the task"), ("/inbox", "go to the inbox")
_REVIEW = ("/tasks/{}/review", "review the task")
_PAGES: dict[Verb, tuple[str, str]] = {
    "logs": _RUN,
    "receipt": _RUN,
    "show": _TASK,
    "why": _TASK,
    "review": _REVIEW,
    "approve": _REVIEW,
    "allow": _INBOX,
    "reject": _INBOX,
    "answer": _INBOX,
    "secret list": ("/settings#secrets", "see the secrets"),
    "token list": ("/settings#tokens", "see the tokens"),
    "token create": ("/settings#tokens", "make a token in the settings"),
    "user list": ("/settings#people", "see the people"),
    "user enable": ("/settings/people/{}", "enable them on their page"),
    "undo": ("/runs/{}/undo", "undo it"),
    "run": ("/tasks/{}", "run it from its page"),
    "enable": ("/tasks/{}", "enable it on its page"),
    "resume": ("/tasks/{}", "resume it on its page"),
    "cancel": ("/runs/{}", "cancel it on its page"),
    "reply": ("/runs/{}", "reply on its page"),
    "learn": ("/tasks/{}/learn", "learn its permissions"),
    "edit": ("/tasks/{}/edit", "edit the task"),
    "notes": ("/tasks/{}/notes", "see its notes"),
    "webhook": ("/tasks/{}/webhook", "make its secret"),
    "runs": ("/runs?task={}", "see its runs"),
    "list": ("/", "see the tasks"),
    "inbox": ("/inbox", "see the inbox"),
    "channel add": ("/settings#channels", "add a channel in the settings"),
    "channel default": ("/settings#channels", "choose a default channel in the settings"),
    "channel list": ("/settings#channels", "see the channels"),
    "channel pair": ("/settings#pairings", "pair your account in the settings"),
    "channel pairings": ("/settings#pairings", "see the paired accounts"),
    "channel test": ("/settings#channels", "send it a test from the settings"),
    "deliveries": ("/settings/deliveries", "see the deliveries"),
    "resend": ("/settings/deliveries?status=dead", "resend from the list of dead letters"),
    "halt": ("/settings#halt", "use the halt switch"),
    "secret set": ("/settings#secrets", "set the secret {}"),
}
"""For each verb, the path of its page and the words for going there. `{}` stands for the command's subject."""


@frozen
class PageLink:
    """A link to the page that does the same as a command. `words` is the link's text."""

    path: str
    words: str
    command: Command


def find_page_links(step: Step) -> list[PageLink]:
    """Return a link for each of a step's commands, or no links unless the pages can do the whole step."""
    if any(command.needs_terminal or command.verb not in _PAGES for command in step.commands):
        return []
    return [_make_link(command) for command in step.commands]


def _make_link(command: Command) -> PageLink:
    path, words = _PAGES[command.verb]
    return PageLink(path.format(quote(command.subject, safe="")), words.format(command.subject), command)


def list_message_links(message: str, base_url: str | None, task_id: str, run_id: str | None) -> list[tuple[str, str]]:
    """Return the words and address of each page that a message leads to, for someone who is away from a terminal.

    The inbox comes first if there is something to decide there. Then come the page of the run or task that the message
    is about, and those of its steps. Without `base_url` there are none.
    """
    if not base_url:
        return []
    subject = _make_link(Command("receipt", run_id) if run_id else Command("show", task_id))
    steps = [link for step in list_steps(message) for link in find_page_links(step)]
    words: dict[str, str] = {}
    for link in sorted([subject, *steps], key=lambda link: link.path != _INBOX[0]):
        if link is subject or link.words != subject.words:  # a step names the same page by a shorter name
            words.setdefault(link.path, link.words)
    return [(text[0].upper() + text[1:], base_url + path) for path, text in words.items()]
