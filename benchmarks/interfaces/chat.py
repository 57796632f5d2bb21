"""A chat's buttons, with few and with many runs waiting, through the real listener and each service's own library."""

import threading
from contextlib import ExitStack
from pathlib import Path
from typing import NamedTuple

from benchmarks.interfaces.timing import Cost, compare, measure, require
from benchmarks.interfaces.worlds import open_worlds
from remit.control import channels
from remit.control.bots import pairing
from remit.server.bots.listener import listen_to_bots
from tests.support.chat_services import ChatServer, Slack, Telegram
from tests.support.world import World

WAITING = 3
"""In the small home. Each round allows one."""


class _Chat(NamedTuple):
    world: World
    service: ChatServer
    waiting: int


def rows(root: Path) -> list[str]:
    found = []
    for kind in (Telegram, Slack):
        with open_worlds(root / kind.name) as worlds, ExitStack() as stack:
            chats = [_pair(world, stack.enter_context(kind()), WAITING * scale, stack) for world, scale in worlds]
            found += compare(f"{kind.__name__}, asking about waiting runs", chats, _ask, rounds=1)
            found += compare(f"{kind.__name__}, from Allow to its answer", chats, _allow, rounds=WAITING)
    return found


def _pair(world: World, service: ChatServer, waiting: int, stack: ExitStack) -> _Chat:
    world.configure(service.config)
    channels.add(world.session, "phone", service.address, as_default=True)
    code, stop = pairing.create_code(world.session, "phone"), threading.Event()
    thread = threading.Thread(target=listen_to_bots, args=(world.store, world.home, lambda: world.session.config, stop))
    thread.start()
    stack.callback(thread.join)
    stack.callback(stop.set)
    service.write(code.message)
    service.wait_for_post("Paired.")
    world.enable_all(**{f"job-{n}": {"approval": "required"} for n in range(waiting)})
    return _Chat(world, service, waiting)


def _ask(chat: _Chat) -> Cost:
    for number in range(chat.waiting):
        chat.world.fire(f"job-{number}")
    cost = measure(chat.world.tick)
    asked = sum(bool(post.buttons) for post in chat.service.posts)
    require(asked == chat.waiting, f"{asked} of {chat.waiting} were asked about")
    return cost


def _allow(chat: _Chat) -> Cost:
    post = next(post for post in chat.service.posts if post.buttons)
    cost = measure(lambda: chat.service.press_and_hear(post, post.buttons["Allow"]))
    require(chat.service.answers[-1].startswith("Allowed"), chat.service.answers)
    chat.service.wait_for(lambda: not post.buttons)
    return cost
