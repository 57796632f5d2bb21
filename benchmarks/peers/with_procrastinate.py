"""Procrastinate with nothing around it: one worker, 8 at a time, that spawns each job's command."""

import subprocess
import sys

from procrastinate import App, PsycopgConnector

WORKERS = 8
app = App(connector=PsycopgConnector(conninfo=sys.argv[1], min_size=WORKERS + 1))


# In threads, which is quicker here than asyncio's subprocesses.
@app.task(name="spawn")
def spawn(argv: list[str]) -> None:
    subprocess.run(argv, capture_output=True, check=True)


def main() -> None:
    if sys.argv[2] == "work":
        app.run_worker(concurrency=WORKERS)
        return
    with app.open():
        if sys.argv[2] == "create":
            app.schema_manager.apply_schema()
        else:
            spawn.batch_defer(*({"argv": ["/bin/true", str(number)]} for number in range(int(sys.argv[2]))))


if __name__ == "__main__":
    main()
