"""What runs on the machine beside a job. Each is the test's own, on a socket or a port of its own."""

import fcntl
import os
import re
import shutil
import socket
import subprocess
import tempfile
from contextlib import ExitStack, suppress
from pathlib import Path

from tests.differential.effects import Effect
from tests.support import postgres
from tests.support.cli import wait_for
from tests.support.programs import need_program
from tests.support.receivers import Hook, Mailbox


class Service(ExitStack):
    """The base of the services that a job uses. Each can be reset, and reports what the job did to it."""

    def start(self, machine):
        """Gives the values of the placeholders by which a job names it."""
        return {}

    def reset(self):
        """Called whenever the files have been put back."""

    def read_effects(self):
        return {}


class SocketPostgres(postgres.Postgres):
    """With one socket in a folder of its own, as on Debian, and one in /tmp, as when built from source."""

    def start(self):
        self.sockets = Path(tempfile.mkdtemp(prefix="sockets-", dir="/var/tmp"))
        self.sockets.chmod(0o755)
        os.chown(self.sockets, self.folder.stat().st_uid, -1)
        self._settings["unix_socket_directories"] = f"{self.sockets},/tmp"
        super().start()
        self.execute("CREATE DATABASE shop")

    def close(self):
        super().close()
        shutil.rmtree(self.sockets)


class Shop(Service):
    """A database in a PostgreSQL server that outlasts the test."""

    def __init__(self, server):
        super().__init__()
        self._server, self._url = server, server.url("shop")

    def start(self, machine):
        return {"PGHOST": self._server.sockets, "PGPORT": self._server.port}

    def reset(self):
        rows = "SELECT n AS id, 'item ' || n AS item FROM generate_series(1, 50) n"
        self._server.execute(f"DROP TABLE IF EXISTS orders; CREATE TABLE orders AS {rows}", self._url)

    def read_effects(self):
        rows = self._server.execute("SELECT id, item FROM orders ORDER BY id", self._url)
        return {"orders": Effect("table", "".join(f"{number},{item}\n" for number, item in rows).encode())}


class Redis(Service):
    """It runs under a name of its own, so that `pgrep` finds no other test's."""

    def start(self, machine):
        program = machine.run_folder / f"redis-{os.urandom(4).hex()}"
        program.symlink_to(need_program("redis-server"))
        self._socket, pid_file = machine.run_folder / "redis.sock", machine.run_folder / "redis.pid"
        with socket.create_server(("127.0.0.1", 0)) as free:
            port = free.getsockname()[1]
        settings = {"bind": "127.0.0.1", "port": port, "unixsocket": self._socket, "pidfile": pid_file, "save": ""}
        settings |= {"repl-diskless-sync-delay": 0, "hz": 100}
        options = [word for name, value in settings.items() for word in (f"--{name}", str(value))]
        server = self.enter_context(
            subprocess.Popen([program, *options], cwd=machine.run_folder, stdout=subprocess.DEVNULL)
        )
        self.callback(server.kill)
        wait_for(lambda: self._socket.exists() and pid_file.exists())
        return {"REDIS": program.name, "REDIS_PORT": port}

    def reset(self):
        self._ask("FLUSHALL\nRPUSH queue first-order second-order third-order")

    def read_effects(self):
        return {"redis": Effect("keys", self._ask("LRANGE queue 0 -1\nGET nights"))}

    def _ask(self, commands):
        client = ["redis-cli", "-s", self._socket]
        return subprocess.run(client, input=commands.encode(), capture_output=True, check=True).stdout


class Syslog(Service):
    """A syslog socket that records the messages that it receives."""

    def start(self, machine):
        self._socket, self._messages = self.enter_context(socket.socket(socket.AF_UNIX, socket.SOCK_DGRAM)), []
        self._socket.bind(str(machine.run_folder / "log"))
        return {}

    def reset(self):
        self.read_effects()
        self._messages.clear()

    def read_effects(self):
        with suppress(BlockingIOError):
            while True:
                self._messages.append(
                    re.sub(rb"\w{3} +\d+ [\d:]{8} ", b"", self._socket.recv(4096, socket.MSG_DONTWAIT))
                )
        return {"syslog": Effect("messages", b"\n".join(self._messages))}


class Mail(Service):
    """A mail server that records the messages that it receives."""

    def start(self, machine):
        self._box = self.enter_context(Mailbox())
        return {"SMTP_PORT": self._box.port}

    def reset(self):
        self._box.messages.clear()
        self._box.recipients.clear()

    def read_effects(self):
        received = zip(self._box.recipients, self._box.messages, strict=True)
        texts = (f"{to} {each['From']} {each['Subject']}\n{each.get_payload()}" for to, each in received)
        return {"mail": Effect("messages", "\n".join(texts).encode())}


class Website(Service):
    """A web server on loopback for jobs to call."""

    def start(self, machine):
        self._website = self.enter_context(Hook())
        return {"HTTP_PORT": self._website.port}

    def reset(self):
        self._website.requests.clear()

    def read_effects(self):
        requests = (f"{each.method} {each.path} {each.body}" for each in self._website.requests)
        return {"website": Effect("requests", "\n".join(requests).encode())}


class HeldLock(Service):
    """Another program, which holds the lock file @TMP@.lock."""

    def start(self, machine):
        self._path = f"{machine.temp_prefix}.lock"
        return {}

    def reset(self):
        fcntl.flock(self.enter_context(open(self._path, "w")), fcntl.LOCK_EX)  # noqa: SIM115
