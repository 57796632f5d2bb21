"""What is kept of a run's work in its clone. The runner, and git, inherit the caps."""

import os
import shutil
import time

from remit.model.limits import MIB
from tests.limits.limit import Limit
from tests.repository.checkouts import make_checkout, sh

_AROUND_A_DELETED_FILE = len(
    "diff --git a/big b/big\ndeleted file mode 100644\nindex 1234567..0000000\n--- a/big\n+++ /dev/null\n"
    "@@ -1,131072 +0,0 @@\n"
)


def patch(world, size):
    """Of a deletion, since a run may add only 100 MiB. Each line gains a `-`."""
    shop, line = make_checkout(world.root / "shop"), b"x" * 1022 + b"\n"
    whole, rest = divmod(size - _AROUND_A_DELETED_FILE - 2, len(line) + 1)
    with (shop / "big").open("wb") as file:
        file.writelines([*[line] * whole, b"x" * rest + b"\n"])
    sh(shop, "git add big; git commit -qm Big")
    world.approved(repository=str(shop), shell="rm big")
    run = world.run()
    assert run["status"] == "succeeded" and run["work"]["branch"], run["message"]
    assert [each["bytes"] for each in run["artifacts"]] == ([] if run["warnings"] else [size]), run["artifacts"]
    return " ".join(run["warnings"]) or None


def keeping(world, seconds):
    """With a git that is slow to pack the run's work. The rest of the keeping takes well under the 2 s left for it."""
    (slow := world.root / "bin" / "git").parent.mkdir()
    pause = f'[ "$1" != pack-objects ] || sleep {seconds if seconds > 60 else seconds - 2}'
    slow.write_text(f'#!/bin/sh\n{pause}\nexec {shutil.which("git")} "$@"\n')
    slow.chmod(0o755)
    shop = make_checkout(world.root / "shop")
    os.environ["PATH"] = f"{slow.parent}:{os.environ['PATH']}"
    world.approved(repository=str(shop), shell="echo new > lid.txt")
    began, run = time.monotonic(), world.run()
    assert time.monotonic() - began > 55, "The slow git was not used."
    return run["message"]


LIMITS = (
    Limit("clone: bytes of a patch", 128 * MIB, "over 128 MiB", patch, 30, 1024),
    Limit("clone: seconds to keep it", 60, "took over 60 s", keeping, 10, 512),
)
