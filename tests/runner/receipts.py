"""Short ways to write a job, and to read and follow its receipt."""

import shlex

PYTHON = "/usr/bin/python3"


def python(source):
    return f"{PYTHON} -Ic {shlex.quote(source)}"


def refused(receipt):
    return [(each["kind"], each["target"]) for each in receipt["refusals"]]


def succeeded(receipt):
    """What it printed."""
    assert (receipt["status"], receipt["refusals"]) == ("succeeded", []), (receipt["message"], receipt["summary"])
    return receipt["summary"]


def repaired(world, receipt, *options):
    """The next run's receipt, once the repair has been typed. It must have exactly these options."""
    assert receipt["status"] != "succeeded", receipt["summary"]
    assert shlex.split(receipt["repair"] or "")[3:] == list(map(str, options)), receipt["summary"]
    world.repair(receipt)
    return world.run()


def write(path, text="", mode=None):
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_text(text)
    if mode:
        path.chmod(mode)
    return path
