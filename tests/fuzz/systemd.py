"""Besides what holds for any import: the kind of line end makes no difference to systemd's units."""

from remit.importers import find_format
from tests.fuzz.importing import SAMPLES, check_import

SEEDS = (
    (SAMPLES / "systemd").read_bytes(),
    "[Timer]\nOnCalendar=Sat,Sun *-1/2~7/1 8..17/3:0/20:05 UTC\nOnCalendar=2099-1-1\n[Service]\nExecStart=-@a b ; c\n",
    "[Timer]\nOnCalendar=*-*-1,15 9:00\nOnCalendar=mon 9,17:30\nOnCalendar=*-*~1\n[Service]\nExecStart=:a '\\x41 $B'\n",
    "[Service]\nEnvironment='A=\"b c\"'\nEnvironmentFile=-%h/none\nExecStart=a $A ${A}$$\nExecStopPost=b\nUMask=077\n"
    "SuccessExitStatus=3 DATAERR\nStandardOutput=append:%T/log\nExecCondition=c\n[Timer]\nOnUnitInactiveSec=1h 5s\n",
)
WORDS = (
    *("\n", "\r", " ", "=", "#", ";", "%", "%i", "\\", "\\\n", "'", '"', "$", "${", "}", "..", "/", "~", "*", ",", "0"),
    *("[Unit]\n", "[Timer]\n", "[Service]\n", "\nOnCalendar=", "\nExecStart=", "\nEnvironment=", "\nAssertHost=|!"),
    *("\n\n# /a@b.timer\n", "\nWorkingDirectory=", "\nUser=", "\nNice=", "\\xff", "\\ud800", "\0", "\u2028", "é", "²"),
)
ONCE_FAILED = ()


def check(data, world):
    if check_import(data, world, "systemd") is None:
        return
    parsed = []
    for end in (b"\n", b"\r\n"):
        (file := world.root / "jobs").write_bytes(end.join([*data.splitlines(), b""]))
        parsed.append(find_format("systemd").read(file))
    assert parsed[0] == parsed[1]
