"""Lays a request for approval or a question out as cards, which show its text exactly and fit any service."""

from collections.abc import Iterator, Sequence
from dataclasses import replace
from itertools import groupby

from remit.channels.bots.port import Card, Passage
from remit.model.advice import list_commands, split_lines
from remit.model.channels.pairing import ChatService
from remit.model.delivery import Delivery
from remit.model.messages.approval_request import QUOTE
from remit.model.notices import NoticeKind
from remit.model.text.safe_text import escape_invisible

HOW_TO_REPLY = {ChatService.TELEGRAM: "reply to the message", ChatService.SLACK: "reply in the message's thread"}

_LINE_CHARS = 1_400
_CARD_CHARS = 2_900
"""The most text in one chat message. With its title, links and footer, it stays under Telegram's 4,096 characters."""
_DONE_IN_THE_CHAT = {"allow", "reject", "answer"}


def make_cards(request: Delivery, links: Sequence[tuple[str, str]], service: ChatService) -> list[Card]:
    """Return a request's cards. Only the last can be acted on by a button, so all that will run comes before that."""
    pages: list[list[Passage]] = [[]]
    size = 0
    for line in _iter_lines(request.body):
        length = len(line.text.encode("utf-16-le")) // 2 + 1
        if (size := size + length) > _CARD_CHARS:
            pages.append([])
            size = length
        pages[-1].append(line)
    cards = [
        Card(f"{request.title} ({number}/{len(pages)})" if pages[1:] else request.title, _join_lines(lines))
        for number, lines in enumerate(pages, 1)
    ]
    last = replace(cards.pop(), links=tuple(links))
    if request.event == NoticeKind.QUESTION:
        return [*cards, replace(last, footer=f"To answer, {HOW_TO_REPLY[service]}.")]
    return [*cards, replace(last, buttons_for=request.id)]


def _iter_lines(body: str) -> Iterator[Passage]:
    """Yield a request's lines, cut to a length that fits, without the commands that the chat takes the place of."""
    for line in split_lines(body):
        if not any(command.verb in _DONE_IN_THE_CHAT for command in list_commands(line)):
            text = escape_invisible(line.removeprefix(QUOTE))
            for start in range(0, len(text) or 1, _LINE_CHARS):
                yield Passage(text[start : start + _LINE_CHARS], line.startswith(QUOTE))


def _join_lines(lines: list[Passage]) -> tuple[Passage, ...]:
    joined = (
        Passage("\n".join(line.text for line in group), is_quoted)
        for is_quoted, group in groupby(lines, lambda line: line.is_quoted)
    )
    return tuple(passage for passage in joined if passage.text.strip())
