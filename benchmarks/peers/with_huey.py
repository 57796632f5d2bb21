"""Huey, with every commit synced. Its jobs wait in its queue, which spares it the second that its schedule can add."""

import json
import sys
import time
from pathlib import Path

from huey import SqliteHuey

from benchmarks.peers.history import WORKERS, run_and_record

huey = SqliteHuey(filename=f"{sys.argv[1]}.queue", fsync=True, results=False, timeout=30)
execute = huey.task(name="execute")(run_and_record)


def main() -> None:
    slot = Path(f"{sys.argv[1]}.slot")
    if sys.argv[2] == "load":
        for job in (jobs := json.load(sys.stdin)):
            execute(job["argv"])
        slot.write_text(str(jobs[0]["at"]))
    else:
        consumer = huey.create_consumer(workers=WORKERS, periodic=False, initial_delay=0.01, max_delay=0.01)
        time.sleep(float(slot.read_text()) - time.time())
        consumer.run()


if __name__ == "__main__":
    main()
