"""systemd's calendar events become schedules with the times that `systemd-analyze calendar` gives."""

import re
import subprocess
from datetime import UTC, datetime
from random import Random

import pytest

from remit.importers.systemd.calendar_events import parse_calendar_event
from remit.importers.systemd.calendar_schedules import convert_events
from remit.model.errors import BadInput
from remit.schedule import parse_schedule
from tests.support.programs import need_program

START = datetime(2027, 1, 30, 22, 10, tzinfo=UTC)
ITERATIONS = 30
COMMON = (
    *("minutely", "hourly", "Daily", "weekly", "monthly", "quarterly", "semiannually", "yearly", "daily UTC"),
    *("*:0/15", "*:2/3", "*-*-* 6,18:00", "Sun *-*-* 03:10:00", "Mon-Fri 9..17:00/30", "Wed, 17:48", "10-15"),
    *("Sat *-*-1..7 18:00", "Mon *-05~07/1", "*-*~1 23:00", "*-02~03", "*-*~3", "*-*~1..7/2", "*-02-29 12:00"),
    *("Sun *-*-10..20", "Fri *-*-1,13", "*-1/2-1,3 0:30", "*-*-1/5", "weekly Pacific/Auckland", "*:*:0/10"),
    *("2031-03-05 05:40:23", "31-03-05", "@1900000000", "2020..2199-*-1", "friday *-*-8..14,22..28 1:2"),
)


def ask_systemd(events, start=START):
    """Each event's next times, or None for one that systemd refuses."""
    command = [need_program("systemd-analyze"), "calendar", f"--iterations={ITERATIONS}", f"--base-time={start:%F %T}"]
    printed = subprocess.run([*command, *events], capture_output=True, text=True, env={"TZ": "UTC"}, check=False)
    refused = set(re.findall(r"specification '(.*)':", printed.stderr))
    blocks = iter(printed.stdout.split("Normalized form:")[1:])
    times = r"(?:elapse|#\d+): \w+ (\S+ \S+) UTC"
    return {
        event: None if event in refused else [datetime.fromisoformat(f"{t}Z") for t in re.findall(times, next(blocks))]
        for event in events
    }


def convert(*events):
    return convert_events([parse_calendar_event(event) for event in events], "UTC", START)


def list_slots(schedules, end, start=START):
    slots = []
    for each in (each for each in schedules if not each.hold_reason):
        schedule, slot = parse_schedule(each.text, each.zone or "UTC"), start
        while (slot := schedule.next_after(slot)) and slot <= end:
            slots.append(slot)
    return sorted(slots)


def check(events, expected, start=START):
    """Returns whether all of the times were carried over. If not, those that were must be among systemd's."""
    schedules = convert(*events)
    full = [expected[event][-1] for event in events if len(expected[event]) == ITERATIONS]
    end = min(full, default=datetime(2199, 1, 1, tzinfo=UTC))
    wanted = sorted({time for event in events for time in expected[event] if time <= end})
    slots = list_slots(schedules, end, start)
    if any(each.hold_reason for each in schedules):
        assert set(slots) <= set(wanted), events
        assert len(set(slots)) == len(slots), events
        return False
    assert slots == wanted, (events, schedules)
    return True


def random_event(random):
    def values(low, high, star):
        if random.random() < star:
            return "*"
        start, end = sorted(random.choices(range(low, high + 1), k=2))
        step = random.randint(1, 7)
        return random.choice([f"{start}", f"{end}", f"{start},{end}", f"{start}..{end}", f"{start}/{step}"])

    weekdays = random.choice(["", "", "", "Mon ", "Sun ", "Mon..Fri ", "sat,sun ", "Tue..Thu,Sun "])
    days = f"~{values(1, 7, 0)}" if random.random() < 0.15 else f"-{values(1, 31, 0.6)}"
    return f"{weekdays}*-{values(1, 12, 0.7)}{days} {values(8, 12, 0.1)}:{random.choice(['00', '30', '0/20', '5,30'])}"


def test_common_events_keep_their_times():
    expected = ask_systemd(COMMON)
    assert [event for event in COMMON if not check([event], expected)] == []


def test_random_events_alone_and_together_never_run_more_often():
    random = Random(1)
    expected = ask_systemd(list(dict.fromkeys(random_event(random) for _ in range(150))))
    for event in (event for event, times in expected.items() if times is None):
        with pytest.raises(BadInput):
            parse_calendar_event(event)
    valid = [event for event, times in expected.items() if times]
    groups = [[event] for event in valid] + [random.sample(valid, random.randint(2, 3)) for _ in range(100)]
    assert sum(check(group, expected) for group in groups) > 0.6 * len(groups)


@pytest.mark.parametrize("start", [datetime(2027, 3, 27, 23, tzinfo=UTC), datetime(2027, 10, 30, 22, tzinfo=UTC)])
def test_clock_changes(start):
    events = [f"{event} Europe/Berlin" for event in ("hourly", "*:0/20", "0/3:00", "4:30")]
    expected = ask_systemd(events, start)
    assert all(check([event], expected, start) for event in events)
    assert "jump" in convert("2:30 Europe/Berlin")[0].notes[0]


def test_what_systemd_refuses_is_refused():
    events = ["Fri..Mon", "*:*/5", "*:50/20", "5..3:00", "24:00", "9", "*-*~29", "Mon daily", "0 9 * * *", "9:00 Mars"]
    assert set(ask_systemd(events).values()) == {None}
    for event in events:
        with pytest.raises(BadInput):
            parse_calendar_event(event)


@pytest.mark.parametrize(
    ("events", "schedules"),
    [
        (["06:00", "18:00", "daily"], ["0 0,6,18 * * *"]),
        (["Mon..Fri 08:00", "Mon..Fri 17:30"], ["mon-fri at 08:00,17:30"]),
        (["*-*~3 8:00", "*-*~3 17:30"], ["monthly on 3rd last day at 08:00,17:30"]),
        (["Mon 9:00", "*-*-1 9:00"], ["0 9 1 * mon"]),
        (["Mon..Fri 22:30", "Sat,Sun 20:00"], ["30 22 * * mon-fri", "0 20 * * sat,sun"]),
        (["9:00", "Sun 9,21:00"], ["0 9 * * *", "0 21 * * sun"]),
    ],
)
def test_several_events(events, schedules):
    assert [each.text for each in convert(*events)] == schedules
    assert check(events, ask_systemd(events))


@pytest.mark.parametrize("event", ["Fri *-*-13", "2027..2029-*-1", "9:00:0,30", "*-02-30"])
def test_times_that_no_schedule_has_hold_the_job(event):
    [schedule] = convert(event)
    assert schedule.hold_reason
    assert not schedule.text
