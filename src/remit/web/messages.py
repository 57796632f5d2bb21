"""Renders Remit's messages as HTML, with their next steps as links."""

import re
from datetime import datetime, tzinfo
from itertools import groupby

from markupsafe import Markup, escape

from remit.model.advice import Advice, Part, Step, get_parts, list_steps, rewrite, split_lines
from remit.model.messages.approval_request import QUOTE
from remit.model.messages.page_links import PageLink, find_page_links
from remit.model.text.safe_text import escape_invisible
from remit.web.markdown import markdown
from remit.web.times import render_moment

_CODE_SPAN = re.compile(r"`([^`\n]{1,60})`")
_PURPOSE = re.compile(r"To (\w+)(.*), ")
_DECISIONS = ("allow", "reject", "answer")


def render_message(
    message: str,
    *,
    has_buttons: bool = False,
    has_missed_button: bool = False,
    quotes_markdown: bool = False,
    zone: tzinfo | None = None,
) -> Markup:
    """Renders a message as paragraphs, with the lines that it quotes set apart.

    Where the page `has_buttons` to allow, reject or answer, they stand for the lines that are only such a step.
    The button that runs a missed slot likewise stands for the step that does so.
    An agent's question `quotes_markdown`. Any other quotation is shown exactly, as it may be what will run.
    Its times are written in `zone`, or else in this machine's.
    """
    if has_missed_button:
        message = Advice(*(part for part in get_parts(message) if not _runs_missed_slot(part)))
    lines = [
        line for line in split_lines(rewrite(message, escape_invisible)) if not (has_buttons and _is_decision(line))
    ]
    blocks = []
    for is_quoted, group in groupby(lines, lambda line: line.startswith(QUOTE)):
        if is_quoted:
            quoted = "\n".join(line.removeprefix(QUOTE) for line in group)
            if quotes_markdown:
                blocks.append(Markup('<div class="quoted prose">{}</div>').format(markdown(quoted)))
            else:
                blocks.append(Markup('<pre class="quoted">{}</pre>').format(quoted))
        else:
            paragraphs = (
                Markup("").join(_render_part(part, zone) for part in get_parts(line)) for line in group if line
            )
            blocks += [Markup("<p>{}</p>").format(paragraph) for paragraph in paragraphs]
    return Markup("").join(blocks)


def _runs_missed_slot(part: Part) -> bool:
    return isinstance(part, Step) and [(each.verb, each.options) for each in part.commands] == [("run", "--missed")]


def _is_decision(line: str) -> bool:
    return any(
        str(step) == line and not step.link_text and any(command.verb in _DECISIONS for command in step.commands)
        for step in list_steps(line)
    )


def _render_part(part: Part, zone: tzinfo | None) -> Markup:
    if not isinstance(part, Step):
        return _render_text(part)
    if part.instant:
        return render_moment(datetime.fromisoformat(part.instant), zone)
    links = find_page_links(part)
    if part.commands and not links:
        return Markup("{}<code>{}</code>{}").format(_render_text(part.before), part.command_line, part.after)
    if purpose := _find_repeated_purpose(part, links):
        return _render_link(links[0], purpose) + _render_text(part.page_after)
    anchors = Markup(", then ").join(_render_link(link, part.link_text or link.words) for link in links)
    return _render_text(part.page_before) + anchors + _render_text(part.page_after)


def _find_repeated_purpose(step: Step, links: list[PageLink]) -> str | None:
    """Return a step's purpose as an instruction, if its link would only repeat it, as in "To run it, run it"."""
    if len(links) != 1 or step.link_text or not (stated := _PURPOSE.fullmatch(step.page_before)):
        return None
    verb, rest = stated.groups()
    return verb.capitalize() + rest if links[0].words.split()[0] == verb else None


def _render_link(link: PageLink, text: str) -> Markup:
    return Markup('<a href="{}" title="{}">{}</a>').format(link.path, str(link.command), _render_text(text))


def _render_text(text: str) -> Markup:
    """Escapes text, and sets what is between backticks as code."""
    return Markup(_CODE_SPAN.sub(r"<code>\1</code>", str(escape(text))))
