"""Where a tool cuts its result short, no part of a secret is left at the cut."""

from remit.control import secrets
from remit.engines.tools.offered import RESULT_BYTES
from remit.model.secrets.masking import MASK
from tests.support.model_server import ModelServer, call, finish, reply

VALUE = "hunter2!blue"


def test_the_model_is_shown_no_part_of_a_secret(world):
    half = RESULT_BYTES // 2
    (world.work / "ends").write_text(f"{'.' * (half - 6)}{VALUE}{'.' * 99}{VALUE}{'.' * (half - 6)}")
    (world.work / "pages").write_text(f"{'.' * (RESULT_BYTES - 6)}{VALUE}.")
    (world.work / "line").write_text(f"{'.' * (494 - len(f'{world.work}/line:1:'))}{VALUE}.")
    calls = (
        call("shell", command="cat ends"),
        call("read_file", path="pages"),
        call("read_file", path="pages", skip_bytes=RESULT_BYTES),
        call("search", pattern="blue", path="line"),
    )
    with ModelServer(reply(*calls), finish("success", "Done.")) as server:
        world.home.config.write_text(server.provider())
        secrets.put(world.session, "TOKEN", VALUE)
        world.approved(prompt="Look.", model="scripted:small", permissions={"secrets": ["TOKEN"]})
        world.run()
    results = server.requests[1].results
    assert [result.count(MASK) for result in results] == [2, 1, 1, 1]
    assert not any(part in result for result in results for part in (VALUE[:6], VALUE[6:]))
