"""Whether there is room to run."""

from remit.control.session import Session
from remit.runfiles.room import Room, room_in


def room(session: Session) -> Room:
    """Its `free` bytes, whether it `holds_starts`, and a `message`. Like a halt, it is for anyone to see."""
    return room_in(session.home.root)
