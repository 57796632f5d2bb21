"""Text from people, runs and models, as HTML that runs nothing and loads nothing."""

import re
from functools import lru_cache
from itertools import groupby

from markdown_it import MarkdownIt
from markupsafe import Markup, escape

from remit.model.asking import QUOTE
from remit.model.definition import Definition
from remit.model.errors import BadInput
from remit.model.safe_text import printable, visible
from remit.schedule.due import schedule_of

_COMMAND = re.compile(r"(.*?: )(remit [a-z].*)")
_DECISION = re.compile(r"To [\w ]+: remit (allow|reject|answer) ")
_PAGES = {
    **dict.fromkeys(("logs", "receipt"), "/runs/{}"),
    **dict.fromkeys(("show", "why", "run", "enable", "resume"), "/tasks/{}"),
    **dict.fromkeys(("review", "approve"), "/tasks/{}/review"),
    "edit": "/tasks/{}/edit",
    "runs": "/runs?task={}",
}
_KEY = re.compile(r"`([^`\n]{1,60})`")


class _Markdown(MarkdownIt):
    def validateLink(self, url: str) -> bool:
        """Others stay text."""
        return url.lower().startswith(("https://", "http://", "mailto:"))


_markdown = _Markdown("js-default", {"breaks": True, "maxNesting": 12}).disable("image")


@lru_cache(maxsize=64)
def markdown(text: str) -> Markup:
    tokens = _markdown.parse(printable(text))
    for token in (each for block in tokens for each in (block, *(block.children or ()))):
        if token.type == "link_open":
            token.attrs.update(rel="noopener noreferrer nofollow", title=token.attrs["href"])
        elif token.type.startswith("heading_"):
            token.tag, token.attrs = "p", {"class": "heading"} if token.nesting > 0 else {}
        token.attrs.pop("style", None)
    return Markup(_markdown.renderer.render(tokens, _markdown.options, {}))


def output(text: str) -> Markup:
    """Joiners and the like are part of what a program prints, and stay."""
    return escape(printable(text))


def typed(text: str) -> Markup:
    """For a form's field, which must give back exactly what was put in it."""
    return escape(text)


def message(text: str, *, asks: bool = False) -> Markup:
    """Remit's own lines, and among them those that it quotes. Where the page `asks`, buttons stand for some."""
    parts, shown = [], [line for line in visible(text).split("\n") if not (asks and _DECISION.match(line))]
    for is_quoted, lines in groupby(shown, lambda line: line.startswith(QUOTE)):
        if is_quoted:
            quoted = "\n".join(line.removeprefix(QUOTE) for line in lines)
            parts.append(Markup('<pre class="quoted">{}</pre>').format(quoted))
        else:
            parts += [Markup("<p>{}</p>").format(_sentence(line)) for line in lines if line]
    return Markup("").join(parts)


def _sentence(line: str) -> Markup:
    prose, command = found.groups() if (found := _COMMAND.fullmatch(line)) else (line, "")
    marked = Markup(_KEY.sub(r"<code>\1</code>", str(escape(prose))))
    return marked + _command(command) if command else marked


def _command(command: str) -> Markup:
    """With a link to the page where the same can be done."""
    _, verb, *rest = command.split()
    code = Markup("<code>{}</code>").format(command)
    if not (verb in _PAGES and rest and re.fullmatch(r"\w[\w.-]*", rest[0])):
        return code
    return Markup('<a href="{}">{}</a>').format(_PAGES[verb].format(rest[0]), code)


def triggers(definition: Definition) -> str:
    try:
        schedule = schedule_of(definition)
    except BadInput:
        return f"{definition.schedule}, which cannot be read"
    said = [
        schedule.description if schedule else None,
        f"after {definition.after.task}" if definition.after else None,
        definition.events_in_words,
    ]
    words = ", ".join(filter(None, said)) or "by hand"
    return words[0].upper() + words[1:]


def cents(amount: float) -> str:
    return "<$0.01" if 0 < amount < 0.005 else f"${amount:,.2f}"
