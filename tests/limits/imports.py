"""Other schedulers' files."""

import json

from remit.control.importing import import_jobs
from remit.importers import find_format
from remit.model.limits import MIB
from tests.limits.limit import Limit


def imported(kind, text_of):
    def attempt(world, amount):
        (file := world.work / "jobs").write_text(text_of(amount))
        report = import_jobs(world.session, kind, find_format(kind).read(file), store=True)
        return next((each.job.notes[0].message for each in report.jobs if each.change == "left out"), None)

    return attempt


def crontab(text_of):
    return imported("crontab", text_of)


def lines(text_of):
    return crontab(lambda count: "".join(f"{text_of(number)}\n" for number in range(count)) + "@daily last\n")


def padded(size):
    return ("@daily a\n" + f"#{'x' * 78}\n" * (size // 80 + 1))[:size]


def padded_json(size):
    job = {"id": "a", "name": "a", "schedule_cron": "0 0 * * *", "session_target": "shell", "payload_message": "a"}
    return json.dumps([job]).ljust(size)


def credentials(count):
    return "@daily a " + " ".join(f"--token=k9Xv2mQp7L{number}r" for number in range(count))


def new_secrets(count):
    return "".join(f"@daily job{number} --token=k9Xv2mQp7L{number}r\n" for number in range(count))


def command(name, piece):
    attempt = crontab(lambda size: "@daily a " + piece * (size // len(piece)))
    return Limit(f"import shape: {name}", 99_000, None, attempt)


def many_values(count):
    job = padded_json(0)[1:-2]
    return f'[{job}, "unknown": [{"[]," * ((count - 8) // 2)}{"0," * (count % 2)}0]}}]'


LIMITS = (
    Limit("import values of JSON", 2_000_000, "2,000,000 values", imported("openclaw-scheduler", many_values), 10, 384),
    Limit("import bytes of a crontab", 32 * MIB, "limit of 32 MiB", crontab(padded), 10, 384),
    Limit("import bytes of JSON", 32 * MIB, "limit of 32 MiB", imported("openclaw-scheduler", padded_json)),
    Limit(
        "import jobs", 20_000, "20,000 jobs", crontab(lambda n: "".join(f"@daily j{k}\n" for k in range(n))), 90, 512
    ),
    # With the three that cron sets itself.
    Limit(
        "import variables",
        256,
        "256 variables",
        crontab(lambda n: "".join(f"V{k}=1\n" for k in range(n - 3)) + "@daily a"),
    ),
    Limit("import credentials of a job", 20, "more than 20", crontab(credentials)),
    Limit("import new secrets", 1_000, "1,000", crontab(new_secrets), 30),
    Limit(
        "import shape: empty lists",
        32 * MIB,
        None,
        imported("openclaw", lambda n: f"[{'[],' * (n // 3 - 2)}[]]"),
        10,
        384,
    ),
    Limit("import shape: one long line", 32 * MIB, None, crontab(lambda n: "a" + " " * (n - 2) + "b"), 10, 384),
    Limit("import shape: settings", 200_000, None, lines(lambda number: f"V{number % 250}=1"), 10),
    command("quotes", "'\""),
    command("substitutions", "$("),
    command("words", "a "),
    command("one word", "a"),
    command("dashes", "-"),
    command("options", "-p "),
    command("assignments", "TOKEN="),
    command("addresses", "a://b:"),
    command("percent signs", "\\%%"),
    command("programs", "curl mysql "),
)
