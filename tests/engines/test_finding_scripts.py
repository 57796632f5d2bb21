"""Finding the scripts that a command names, as people write them."""

import os

import pytest

from remit.engines.scripts.find import find_scripts
from remit.engines.scripts.read import ScriptReader
from remit.engines.scripts.redact import hide_credentials
from remit.model.access.permissions import Permissions
from remit.model.definition import Definition, ShellWork
from remit.model.people import Person
from remit.model.request import Authority


@pytest.fixture
def find(tmp_path):
    for name in ("home/bin/mine", "w/lock.sh", "w/x", "w/job.py"):
        (path := tmp_path / name).parent.mkdir(parents=True, exist_ok=True)
        path.write_text("#!/bin/sh\n")
        path.chmod(0o755)
    (tmp_path / "w/venv").mkdir()
    os.symlink("/bin/sh", tmp_path / "w/venv/python3")
    os.symlink("/bin/sh", tmp_path / "home/bin/installed")

    def find(command):
        work = ShellWork.from_json(command)
        definition = Definition(timezone="UTC", work=work, workspace=f"{tmp_path}/w", env={"TOOLS": "/opt/t"})
        authority = Authority(Permissions(), f"{tmp_path}/home/bin:/usr/bin:/bin", (), f"{tmp_path}/home")
        found = find_scripts(definition, authority, ScriptReader(Person("owner", is_admin=True), f"{tmp_path}/remit"))
        names = [each.name.replace(f"{tmp_path}/w/", "./").replace(f"{tmp_path}/home", "~") for each in found.scripts]
        return " ".join([*names, *(f"?{word}" for word in found.unknown)])

    return find


CASES = [
    ("./backup.sh --all", "./backup.sh"),
    ("~/bin/x", "~/bin/x"),
    ("$HOME/bin/x.sh 2>/dev/null", "~/bin/x.sh"),
    ('"${HOME}/my scripts/x.sh" >>log 2>&1', "~/my scripts/x.sh"),
    ("'$HOME/x'; my\\ dir/y", "./$HOME/x ./my dir/y"),
    ("cd /srv && ./run", "/srv/run"),
    ("cd /srv || exit 1\n./run | tee log", "/srv/run"),
    ("cd /srv && ./a 2>&1 | ./b", "/srv/a /srv/b"),
    ("(cd /srv; ./a); ./b; cd; bin/c", "/srv/a ./b ~/bin/c"),
    ("python3 job.py; python3.12 -u -W ignore b.py arg.py", "./job.py ./b.py"),
    ("python3 -m job; python3 -m http.server a.py; python3 -c 'x' b.py", "./job.py"),
    ("venv/python3 job.py; /usr/bin/php -d a=b -f j.php x", "./job.py ./j.php"),
    ("bash -e x.sh; bash -euo pipefail y.sh; sh -n z.sh", "./x.sh ./y.sh"),
    ("bash -lc 'cd /srv; ./a'; ./b", "/srv/a ./b"),
    (". ./env; source ~/.profile", "./env ~/.profile"),
    ("nice flock /tmp/l timeout 5 ./x", "./x"),
    ("nice -n 19 ionice -c3 flock -n -w 5 /tmp/l timeout -s KILL 1h ./x a", "./x"),
    ("flock -n /tmp/l -c './a; ./b'; flock 9", "./a ./b"),
    ("sudo -u www A=1 env -i B=2 /usr/local/bin/job.sh; su www -c ./a", "/usr/local/bin/job.sh ./a"),
    ("mine; installed; ls; later", "mine later"),
    ("PATH=/usr/bin later; command -v other; echo hi", ""),
    (["nice", "python3", "a b.py", "$HOME/c"], "./a b.py"),
    (["sh", "-c", "~/a"], "~/a"),
    ("D=/srv; export E=$D/e; $E/a; $TOOLS/b; C='sh c.sh'; $C", "/srv/e/a /opt/t/b ./c.sh"),
    ("sh < a.sh; cat b.py | python3 -; cat c.txt | sort | sh; cat d; sh", "./a.sh ./b.py"),
    ("perl -MDate -w a.pl; perl -pi -e s/a/b/ data; node --env-file .env a.js", "./a.pl ./a.js"),
    ("awk -F, -f a.awk data; awk '{print}' data; uv run --with rich b.py; java -jar c.jar", "./a.awk ./b.py ./c.jar"),
    ("poetry run python a.py; find . -exec ./b {} +; ls | xargs -n 1 ./c", "./a.py ./b ./c"),
    ('echo "$(./a)" `./b`; if ./c; then ./d; fi; trap ./e EXIT', "./a ./b ./c ./d ./e"),
    ("f() { ./a; }; cd /srv; f", "/srv/a"),
    ("./lock.sh ./x; ./lock.sh job.py", "./lock.sh ./x"),
    ("cat ./x; cp ./x /tmp; ssh host ./x # ./y\ncat <<E\n./z\nE", ""),
    ("nice >/dev/null ./x", "./x"),
    ('$TOOL a; sh "$TMPDIR/b"; cd "$(mktemp -d)"; ./c', '?$TOOL ?"$TMPDIR/b" ?./c'),
    ("S=./a; if true; then S=./b; fi; $S; for S in *.sh; do sh $S; done", "?$S"),
    ("curl -fsSo get.sh https://x.example; echo date > made.sh; sh get.sh; sh made.sh", "?get.sh ?made.sh"),
    ("./a.sh\r\n./b 'unclosed", "./a.sh ./b"),
    ("true && " * 5000 + "./last", "./last"),
    ("( " * 3000 + "./a" + " )" * 3000, "?what is nested deepest in `shell`"),
    ("A='eval $A'; $A", "?what is nested deepest in `shell`"),
]


def test_scripts_are_found_however_they_are_named(find):
    assert [(command[:80], got) for command, wanted in CASES if (got := find(command)) != wanted] == []


def test_credentials_are_hidden_and_commands_are_not():
    key = "-----BEGIN PRIVATE KEY-----\n" + "MIIEvQIBADANBgkqhkiG9w0BAQEFAASCBKcwggSjAgEAAoIBAQC7hunter2\n" * 3
    for text in (
        "export DB_PASSWORD=hunter2\r\n",
        "RESTIC_PASSPHRASE='correct horse hunter2'",
        'password = "hunter2"',
        '{"api_key": "hunter2"}',
        "mysqldump -u root -phunter2 shop",
        "curl -u ada:hunter2 https://x.example",
        "psql postgres://ada:hunter2@db/shop",
        "gh_auth ghp_hunter2" + "aB3" * 9 + "aB",
        key + "-----END PRIVATE KEY-----",
    ):
        assert "hunter2" not in hide_credentials(text) and "[secret hidden]" in hide_credentials(text)
    for text in (
        "TOKEN=$(cat ~/.token); PASSWORD=$other",
        "login(password=args.password, token=get_token())",
        "def f(token: string): print('no token: giving up')",
        "PASSWORD_FILE=/etc/restic; USE_TOKEN=yes",
    ):
        assert hide_credentials(text) == text
    for text in ("TOKEN=abcdef12$(./evil)", "echo 'token=';./evil;echo ''", "PASSWORD=abcdef12 ./evil"):
        assert "./evil" in hide_credentials(text)
