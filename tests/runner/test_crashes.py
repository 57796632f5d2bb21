"""A precheck's crash is not taken for its saying that there is nothing to do."""

import subprocess

import pytest

from remit.runner.crashes import ends_in_a_crash
from tests.sandbox.world import python
from tests.support.programs import need_program

LOGGED = (
    "import traceback\ndef look():\n try: 1/0\n except Exception: traceback.print_exc()\nlook(); raise SystemExit(1)"
)


def output(argv):
    done = subprocess.run(argv, stdout=subprocess.PIPE, stderr=subprocess.STDOUT, env={})
    assert done.returncode == 1
    return done.stdout


@pytest.mark.parametrize(
    ("source", "is_crash"),
    [
        ("print('looking'); raise RuntimeError('two\\nlines')", True),
        ("try: 1/0\nexcept Exception: raise KeyError('x' * 5000)", True),
        ("raise ExceptionGroup('both', [KeyError(), OSError()])", True),
        ("if", True),
        ("raise SystemExit('No new mail.')", False),
        (LOGGED, False),
    ],
)
def test_python(source, is_crash):
    assert ends_in_a_crash(output(python(source))) is is_crash


def test_node():
    node = need_program("node")
    assert ends_in_a_crash(output([node, "-e", "throw new Error('boom')"]))
    assert not ends_in_a_crash(output([node, "-e", "console.error(new Error('seen')); process.exit(1)"]))


def test_a_crashed_precheck_fails_and_alerts(world):
    world.approved(precheck=list(python("raise RuntimeError('boom')")))
    assert world.run()["reason"] == "precheck-failed"
    assert world.messages()[0].endswith("It ended with: RuntimeError: boom")
