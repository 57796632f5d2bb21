"""A private PostgreSQL server, from the system's package, on a free loopback port."""

import glob
import itertools
import os
import pwd
import shutil
import signal
import socket
import subprocess
import tempfile
import time
from pathlib import Path

import psycopg

from remit.store import Store

_QUICK = {"fsync": "off", "full_page_writes": "off", "shared_buffers": "32MB"}


def programs():
    """The folder of the server's programs, or None."""
    found = [*sorted(glob.glob("/usr/lib/postgresql/*/bin/initdb"), reverse=True), shutil.which("initdb")]
    return found[0] and Path(found[0]).parent


class Postgres:
    """A running PostgreSQL server, in which tests make and drop databases."""

    def __init__(self, *, durable=False):
        self._bin, self._settings = programs(), {"max_connections": "500"} | ({} if durable else _QUICK)
        self.folder = Path(tempfile.mkdtemp(prefix="postgres-"))
        self._as_owner = {"cwd": self.folder}
        if os.getuid() == 0:  # as which it refuses to run
            nobody = pwd.getpwnam("nobody")
            os.chown(self.folder, nobody.pw_uid, nobody.pw_gid)
            self._as_owner |= {"user": nobody.pw_uid, "group": nobody.pw_gid, "extra_groups": []}
        # A collation that is not the order of bytes, as most servers have.
        options = "-D data -U remit -A trust -E UTF8 --locale C.UTF-8 --locale-provider icu --icu-locale en --no-sync"
        subprocess.run([self._bin / "initdb", *options.split()], check=True, capture_output=True, **self._as_owner)
        with socket.create_server(("127.0.0.1", 0)) as free:
            self.port = free.getsockname()[1]
        self._numbers, self._has_template = itertools.count(), False
        self.start()

    def start(self):
        settings = {"port": self.port, "listen_addresses": "127.0.0.1", "unix_socket_directories": "", **self._settings}
        with (self.folder / "log").open("ab") as log:
            command = [self._bin / "postgres", "-D", "data", *(f"--{name}={value}" for name, value in settings.items())]
            tied = ["setpriv", "--pdeathsig", "QUIT"] if shutil.which("setpriv") else []  # to outlive no test
            self._server = subprocess.Popen([*tied, *command], stdout=log, stderr=log, **self._as_owner)
        while True:
            try:
                return self.execute("SELECT 1")
            except psycopg.OperationalError:
                assert self._server.poll() is None, (self.folder / "log").read_text()
                time.sleep(0.05)

    @property
    def pid(self):
        return self._server.pid

    def stop(self):
        """As in a crash: it says goodbye to nobody, and recovers from its log."""
        self._server.send_signal(signal.SIGQUIT)
        self._server.wait()

    def close(self):
        self.stop()
        shutil.rmtree(self.folder)

    def program(self, name):
        return str(self._bin / name)

    def url(self, database):
        return f"postgresql://remit@127.0.0.1:{self.port}/{database}"

    def execute(self, statement, url=None):
        with psycopg.connect(url or self.url("postgres"), autocommit=True) as connection:
            cursor = connection.execute(statement)
            return cursor.fetchall() if cursor.description else None

    def empty_database(self, template="template1"):
        self.execute(
            f"CREATE DATABASE {(name := f'remit{next(self._numbers)}')} TEMPLATE {template} STRATEGY FILE_COPY"
        )
        return self.url(name)

    def new_store(self):
        """A copy of one that Remit has made, for the owner `owner`. That is far quicker than making another."""
        if not self._has_template:
            self.execute("CREATE DATABASE made")
            with tempfile.TemporaryDirectory() as home:
                Store(Path(home, "remit.db"), "owner", url=self.url("made")).close()
            self._has_template = True
        return self.empty_database("made")

    def drop(self, url):
        self.execute(f"DROP DATABASE {url.rpartition('/')[2]} WITH (FORCE)")
