"""Reads a channel's address as that of a bot which can also listen."""

import hashlib
import re
from dataclasses import dataclass, field
from urllib.parse import parse_qsl, unquote

from remit.model.channels.pairing import ChatService, Pairing
from remit.model.channels.stored import ChannelRecords
from remit.model.errors import BadInput

_TELEGRAM = re.compile(r"(?:tgram|telegram)://(?:bot)?(\d+)(?::|%3A)([\w-]+)(/.*)?", re.IGNORECASE | re.ASCII)
_SLACK = re.compile(r"(?i:slack)://(?:[^/@]*@)?(xoxb-[\w-]+)(/.*)?", re.ASCII)

FORMS = "tgram://BOT_TOKEN or slack://BOT_TOKEN?app_token=APP_TOKEN"


@dataclass(frozen=True)
class BotAddress:
    """A bot's tokens, and the chats that its channel's address names."""

    service: ChatService
    token: str = field(repr=False)
    chats: tuple[str, ...] = ()
    """A topic of a Telegram group is written as `CHAT:TOPIC`."""
    app_token: str = field(default="", repr=False)
    """The token that opens Slack's Socket Mode."""
    is_silent: bool = False
    server: str | None = None
    """The address of the service's API, if that is not the public one."""

    @property
    def bot(self) -> str:
        """What the store knows the bot by. Nobody can claim a bot's pairings without having its token."""
        return hashlib.sha256(self.token.encode()).hexdigest()[:32]

    @property
    def can_listen(self) -> bool:
        return self.service is ChatService.TELEGRAM or bool(self.app_token)

    def hide_tokens(self, text: str) -> str:
        for token in filter(None, (self.token, self.app_token)):
            text = text.replace(token, "[token]")
        return text


def parse_bot_address(address: str) -> BotAddress | None:
    """Return the bot at an Apprise URL, or None if the URL is not that of a Telegram or Slack bot. Raises BadInput."""
    start, _, query = address.partition("?")
    options = {key.lower(): value.strip() for key, value in parse_qsl(query)}
    if match := _TELEGRAM.fullmatch(start):
        topic = options.get("topic") or options.get("thread")
        chats = (chat if re.match(r"-?\d|@", chat) else f"@{chat}" for chat in _list_chats(match[3], options))
        in_topics = tuple(f"{chat}:{topic}" if topic and ":" not in chat else chat for chat in chats)
        is_silent = options.get("silent", "").lower() in ("yes", "true", "on", "1")
        return BotAddress(ChatService.TELEGRAM, f"{match[1]}:{match[2]}", in_topics, is_silent=is_silent)
    if match := _SLACK.fullmatch(start):
        if (app_token := options.get("app_token", "")) and not re.fullmatch(r"xapp-[\w-]+", app_token, re.ASCII):
            raise BadInput("Slack's `app_token` is the app-level token, which starts with xapp-.")
        named = tuple(chat.lstrip("+@") for chat in _list_chats(match[2], options))
        return BotAddress(ChatService.SLACK, match[1], named, app_token)
    return None


def find_own_pairing(address: BotAddress, records: ChannelRecords) -> Pairing | None:
    """Return the pairing with this bot of the person whose records these are."""
    return next((one for one in records.pairings if (one.bot, one.owner) == (address.bot, records.person.name)), None)


def _list_chats(path: str | None, options: dict[str, str]) -> list[str]:
    return re.findall(r"[^/,\s]+", f"{unquote(path or '')},{options.get('to', '')}")
