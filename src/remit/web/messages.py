"""Remit's own messages, which are written for a terminal, as they read on a page."""

import re
from itertools import groupby

from markupsafe import Markup, escape

from remit.model.approval_request import QUOTE
from remit.model.text.safe_text import visible
from remit.web.links import Link, link_for

_LONGEST = 2_000
_ENDING = re.compile(r"(?P<before>.*\. |)(?P<clause>(?:[^:`]|`[^`]*`)*): (?P<commands>remit [a-z]+.*)")
_ASIDE = re.compile(r"\((?:type: |(?P<purpose>to [a-z ]+): )?(?P<commands>remit (?:secret set|logs) [\w &]+)\)")
_IGNORING = re.compile(
    r"(?P<clause>If its work is done without that), `(?P<command>remit approve \S+ --ignore .*?)` accepts it\. "
    r"(?=To allow it: |No narrow grant )"
)
_DECISION = re.compile(r"To [\w ]+: remit (allow|reject|answer) ")
_LEADS_ON = re.compile(r"(To|Then|Once|When|If|Or)\b")
_KEY = re.compile(r"`([^`\n]{1,60})`")
_REWORDED = {
    r"^(The last grant .*?) To (undo that:|give it one, add) --.*": r"\1",
    r"^(The value is empty\.) Give it on standard input.*": r"\1",
    r"^There is more: remit allow \w+$": "There is more on the proposal's page.",
    r" is in: remit inbox$": " is in the inbox: remit inbox",
    r" it with(: remit secret set \w+)$": r" it as a secret\1",
    r": printenv \w+ \| (remit secret set \w+)$": r": \1",
}
"""What makes sense only at a terminal, and what stands for it."""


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
    if len(line) > _LONGEST or line.startswith("It ended with"):  # a command there may be a run's own words
        return _marked(line)
    for pattern, replacement in _REWORDED.items():
        line = re.sub(pattern, replacement, line)
    if (found := _IGNORING.search(line)) and (link := link_for(found["command"])):
        ignoring = Markup("{}, {} and ignore the refusal. ").format(found["clause"], link.around(link.words))
        return _prose(line[: found.start()]) + ignoring + _with_advice(line[found.end() :])
    return _with_advice(line)


def _with_advice(line: str) -> Markup:
    """With the commands that it ends in as links."""
    found = _ENDING.fullmatch(line)
    if not found or found["clause"].count("(") > found["clause"].count(")"):
        return _prose(line)
    return _prose(found["before"]) + _advice(found["clause"], found["commands"])


def _advice(clause: str, commands: str) -> Markup:
    lead = _marked(clause)
    if not (links := _links(commands)):
        return Markup("{}: <code>{}</code>").format(lead, commands)
    if clause.endswith((" then", " or")):
        return Markup("{} {}.").format(lead, _in_turn(links))
    if _LEADS_ON.match(clause) or links[1:]:
        return Markup("{}, {}.").format(lead, _in_turn(links))
    return links[0].around(lead) + "."


def _prose(text: str) -> Markup:
    """With the commands that it has in brackets."""
    if not (found := _ASIDE.search(text)) or not (links := _links(found["commands"])):
        return _marked(text)
    purpose, before, after = found["purpose"], text[: found.start()], text[found.end() :]
    return Markup("{}({}{}){}").format(
        _marked(before), f"{purpose}, " if purpose else "", _in_turn(links), _prose(after)
    )


def _links(commands: str) -> list[Link]:
    """Empty, unless the pages can do the whole of it."""
    links = [link_for(command) for command in commands.split(" && ")]
    return [each for each in links if each] if all(links) else []


def _in_turn(links: list[Link]) -> Markup:
    return Markup(", then ").join(each.around(each.words) for each in links)


def _marked(prose: str) -> Markup:
    return Markup(_KEY.sub(r"<code>\1</code>", str(escape(prose))))
