"""What goes to a model and comes from a gateway, with scripted ones on loopback."""

import json

from remit.chat.conversation import Conversation
from remit.model.limits import MIB
from tests.engines.openclaw.gateway import Gateway, connect, finishes
from tests.limits.limit import Limit
from tests.support.model_server import ModelServer, finish


def prompt_input(world, length):
    """Characters of four bytes each, from a precheck."""
    (world.work / "input").write_text("🙂" * length)
    with ModelServer(finish()) as server:
        world.configure(server.provider("scripted"))
        world.approved(prompt="Read it.", model="scripted:any", precheck="cat input")
        assert (run := world.run())["status"] == "succeeded", run["message"]
        sent = json.dumps(server.requests[0].body, ensure_ascii=False)
    assert ("The start of the output" in sent) == (sent.count("🙂") < length)
    return None if sent.count("🙂") == length else f"{sent.count('🙂'):,} are sent"


def chat_message(world, length):
    with ModelServer("Noted.") as server:
        world.configure(server.provider("scripted"))
        assert list(Conversation(world.session, "scripted:any").take_turn("🙂" * length)) == ["Noted."]


def gateway_event(world, size):
    """The last event of a turn, padded with blanks."""
    gateway = Gateway()

    class Padding(gateway.RequestHandlerClass):
        def _event(self, kind, **fields):
            line = "data: " + json.dumps({"type": f"response.{kind}", **fields})
            self.wfile.write(f"{line.ljust(size if kind == 'completed' else 0)}\n\n".encode())

    gateway.RequestHandlerClass = Padding
    gateway.turns.append(finishes())
    connect(world, gateway.url)
    world.approved(prompt="Say a lot.", agent="openclaw")
    return world.run()["reason"]


LIMITS = (
    Limit("prompt input", 30_000, "30,000 are sent", prompt_input, 15, 512),
    Limit("chat message", 20_000, "20,000 characters", chat_message, 15, 512),
    Limit("OpenClaw event", 4 * MIB, "worker-lost", gateway_event, 15, 512),
)
