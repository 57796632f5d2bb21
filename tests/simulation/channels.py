"""Destinations that are slow, down or unwilling, and that remember what reached them."""

from remit.channels.port import Rejected, Sent, TryLater

NAMES = ("ops", "team")
_ANSWERS = {"accepts": 12, "is down": 3, "accepts, but its answer is lost": 2, "rejects": 1}


class Channels:
    """The simulated destinations of all deliveries."""

    def __init__(self, sim):
        self._sim, self._dice = sim, sim.dice("channels")

    def post(self, _home, _config, channel, _sealed, message, _parts_sent=0):
        sim, answer, seconds = self._sim, "accepts", 0
        if sim.injects_faults:
            answer = self._dice.choices(list(_ANSWERS), list(_ANSWERS.values()))[0]
            seconds = self._dice.choice((0, 0, 0.2, 4))
        if "channels" in sim.outages:
            answer, seconds = "is down", 0
        sim.note(f"{channel} is sent {message.id[:6]} and {answer}")
        sim.oracle.sent(channel, message, accepted=answer.startswith("accepts"), rejected=answer == "rejects")
        if answer != "accepts":
            sim.count("fault: send fails")
        sim.machine.wait(seconds)
        return Sent() if answer == "accepts" else Rejected(answer) if answer == "rejects" else TryLater(answer)
