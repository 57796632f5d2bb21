"""Remit's own messages, which are written for a terminal, as they read on a page."""

import re
from itertools import groupby

from markupsafe import Markup, escape

from remit.model.asking import QUOTE
from remit.model.safe_text import visible

_COMMAND = re.compile(r"(?P<before>.*\. |)(?P<clause>[^:]*): (?P<command>remit (?P<verb>[a-z]+) ?(?P<name>[\w.-]*).*)")
_OPTIONS = re.compile(r" To (repeat that:|give it one, add) --.*")
_DECISION = re.compile(r"To [\w ]+: remit (allow|reject|answer) ")
_LEADS_ON = re.compile(r"(To|Then|Once|When|If|Or)\b")
_KEY = re.compile(r"`([^`\n]{1,60})`")
_PAGES = {
    **dict.fromkeys(("logs", "receipt"), ("/runs/{}", "see the run")),
    **dict.fromkeys(("show", "why"), ("/tasks/{}", "see the task")),
    **dict.fromkeys(("review", "approve"), ("/tasks/{}/review", "review the task")),
    "run": ("/tasks/{}", "run it from its page"),
    "enable": ("/tasks/{}", "enable it on its page"),
    "resume": ("/tasks/{}", "resume it on its page"),
    "edit": ("/tasks/{}/edit", "edit the task"),
    "runs": ("/runs?task={}", "see its runs"),
    "list": ("/", "see the tasks"),
    "inbox": ("/inbox", "see the inbox"),
    "halt": ("/settings", "lift the halt"),
    "secret": ("/settings", "set the secret"),
}
"""Each command, the page where the same can be done, and the words for that."""


def message(text: str, *, asks: bool = False) -> Markup:
    """With the lines that it quotes set apart. Where the page `asks`, buttons stand for some of its own."""
    parts, shown = [], [line for line in visible(text).split("\n") if not (asks and _DECISION.match(line))]
    for is_quoted, lines in groupby(shown, lambda line: line.startswith(QUOTE)):
        if is_quoted:
            quoted = "\n".join(line.removeprefix(QUOTE) for line in lines)
            parts.append(Markup('<pre class="quoted">{}</pre>').format(quoted))
        else:
            parts += [Markup("<p>{}</p>").format(_sentences(line)) for line in lines if line]
    return Markup("").join(parts)


def _sentences(line: str) -> Markup:
    is_ours = ": remit " in line and len(line) < 2_000 and not line.startswith("It ended with")
    if not (is_ours and (found := _COMMAND.fullmatch(line))):
        return _marked(_OPTIONS.sub("", line) if line.startswith("The last grant") else line)
    before, clause = _marked(found["before"]), _marked(found["clause"])
    if found["verb"] not in _PAGES or found["name"].startswith("."):
        return Markup("{}{}: <code>{}</code>").format(before, clause, found["command"])
    path, words = _PAGES[found["verb"]]
    link = Markup('<a href="{}" title="{}">').format(path.format(found["name"]), found["command"])
    if _LEADS_ON.match(found["clause"]):
        return Markup("{}{}, {}{}</a>.").format(before, clause, link, words)
    return Markup("{}{}{}</a>.").format(before, link, clause)


def _marked(prose: str) -> Markup:
    return Markup(_KEY.sub(r"<code>\1</code>", str(escape(prose))))
