"""Any seed can meet anything. Its theme makes a few things likely, so that a short seed gets deep into them."""

from dataclasses import dataclass, field

ACTIONS = {
    "add": 1,
    "edit": 2,
    "approve": 4,
    "approve_all": 1,
    "revoke": 1,
    "pause": 1,
    "resume": 2,
    "delete": 0.4,
    "halt": 0.4,
    "fire": 2,
    "run": 2,
    "send_event": 2,
    "decide": 4,
    "cancel": 2,
    "resend": 1,
    "serve": 1,
    "tick": 1,
    "stop": 0.6,
    "restart": 0.4,
    "upgrade": 0.6,
    "replace_store": 0.2,
    "crash": 1,
    "freeze": 1,
    "stall": 0.5,
    "fill_disk": 0.2,
    "lose_provider": 0.3,
    "lose_channels": 0.3,
    "mistype_config": 0.4,
    "wait": 0.2,
    "jump_ahead": 1.5,
    "jump_back": 1,
}
"""Weights. Each is a method of `People` or of `Hazards`."""
FEATURES = {
    "interval": 0.5,
    "pattern": 0.3,
    "once": 0.15,
    "after": 0.4,
    "webhook": 0.25,
    "agent": 0.25,
    "timeout": 0.5,
    "notify": 0.4,
    "retries": 0.4,
    "idempotent": 0.4,
    "overlap": 0.4,
    "pool": 0.2,
    "daily_cap": 0.15,
    "approval": 0.15,
    "grace": 0.3,
    "pause_after": 0.1,
    "watchdog": 0.1,
    "expiry": 0.15,
    "amendment": 0.3,
}
"""The chance that a task, or its grant, has each."""


@dataclass(frozen=True)
class Theme:
    """The weights and settings that make some actions, features and faults likely in a seed."""

    name: str
    actions: dict = field(default_factory=dict)
    features: dict = field(default_factory=dict)
    opening: tuple = ()
    """The first actions."""
    faults: float = 0.08
    """The chance of one at each commit."""
    run_seconds: tuple = (0, 0, 0.5, 2, 7, 25)
    endings: dict = field(default_factory=dict)
    """Weights, of the ways in which an engine ends."""
    waits: tuple = (12,)
    """The seconds that a `wait` may last."""
    places: tuple = (1, 2, 4)
    servers: int = 1
    choosers: float = 0.1
    """The chance that a task whose schedule repeats has `next_run`."""
    runs_kept: int | None = None
    """Of each task. With None, retention is kept waiting."""


THEMES = [
    Theme("mixed", choosers=0.7, runs_kept=3),
    Theme(
        "grants",
        {"edit": 5, "approve": 8, "revoke": 4, "pause": 3, "halt": 1.5, "delete": 1, "fire": 5},
        {"expiry": 0.6, "approval": 0.3, "overlap": 0.7, "retries": 0.6},
        opening=("fire",),
    ),
    Theme(
        "leases",
        {"freeze": 8, "crash": 3, "serve": 3, "fire": 6, "edit": 0.5, "revoke": 0.5, "jump_ahead": 0.5},
        {"retries": 0.9, "idempotent": 0.7, "approval": 0.03, "expiry": 0.03, "interval": 0.3, "timeout": 0.2},
        opening=("fire", "freeze"),
        run_seconds=(3, 10, 40, 40),
        servers=2,
    ),
    Theme(
        "clocks",
        {"jump_ahead": 12, "jump_back": 7, "stall": 2, "run": 3},
        {"interval": 0.45, "pattern": 0.8, "once": 0.5, "notify": 0.2, "approval": 0.05, "expiry": 0.03},
        opening=("jump_ahead",),
        choosers=0.4,
        run_seconds=(0, 0, 0.5, 7),
    ),
    Theme(
        "chains",
        {"fire": 5, "run": 4, "send_event": 5},
        {"after": 0.9, "notify": 0.8, "webhook": 0.4, "approval": 0.2},
        opening=("fire", "send_event"),
        faults=0.15,
        run_seconds=(0, 0, 0.5, 2),
    ),
    Theme(
        "guards",
        {"fire": 10, "send_event": 5, "run": 3},
        {"overlap": 0.8, "pool": 0.6, "daily_cap": 0.4, "agent": 0.5, "webhook": 0.5, "notify": 0.2},
        opening=("fire", "fire"),
    ),
    Theme(
        "retention",
        {"tick": 4, "jump_ahead": 5, "jump_back": 5, "fire": 4},
        {"interval": 0.8, "approval": 0.05, "notify": 0.25},
        opening=("jump_ahead", "jump_ahead"),
        run_seconds=(0, 0, 0.5),
        runs_kept=1,
    ),
    Theme(
        "places",
        {"fire": 8, "wait": 1, "edit": 0.5, "jump_ahead": 0.5, "jump_back": 0.5},
        {"agent": 0.5, "interval": 0.3} | dict.fromkeys(("timeout", "overlap", "pool", "approval", "expiry"), 0.05),
        opening=("fire", "fire", "fire", "wait"),
        faults=0.01,
        run_seconds=(25, 100, 100),
        endings={"asks": 6},
        waits=(20, 85),
        places=(1,),
    ),
    Theme(
        "outages",
        {"fire": 12, "wait": 2, "lose_provider": 2, "lose_channels": 2, "mistype_config": 4},
        {"agent": 0.7, "notify": 0.9, "retries": 0.4, "pause_after": 0.6, "interval": 0.25, "approval": 0.03},
        opening=("mistype_config", "lose_channels", "lose_provider", "fire", "wait"),
        faults=0.03,
        run_seconds=(0, 0, 0.5),
        waits=(8,),
    ),
    Theme(
        "revisions",
        {"edit": 8, "approve": 8, "approve_all": 8, "pause": 3, "revoke": 2},
        {"amendment": 0.7, "pause_after": 0.3, "notify": 0.1},
        opening=("pause", "edit"),
        run_seconds=(0, 0.5),
    ),
    Theme(
        "handovers",
        {"upgrade": 5, "restart": 2, "replace_store": 2, "fire": 5, "cancel": 4, "decide": 8},
        {"agent": 0.5, "retries": 0.6, "timeout": 0.2, "approval": 0.03, "expiry": 0.03},
        opening=("fire", "upgrade"),
        faults=0.05,
        run_seconds=(2, 7, 25),
        endings={"asks": 6},
    ),
    Theme(
        "keys",
        {"send_event": 14, "fire": 10, "cancel": 8, "pause": 2, "halt": 1},
        {"webhook": 0.9, "daily_cap": 0.5, "approval": 0.3, "grace": 0.9, "interval": 0.25, "notify": 0.1},
        opening=("send_event", "send_event"),
        run_seconds=(0, 0.5, 7),
        places=(1,),
    ),
]


def theme_of(seed):
    return THEMES[seed % len(THEMES)]


def seeds_with(name, count):
    first = [theme.name for theme in THEMES].index(name)
    return range(first, first + count * len(THEMES), len(THEMES))
