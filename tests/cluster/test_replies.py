"""A reply on a node that has never seen the run, with the files in a shared store."""

from tests.repository.checkouts import make_checkout
from tests.support.model_server import call, finish
from tests.support.programs import need_program
from tests.support.replies import replied


def test_another_node_goes_on_from_the_conversation_the_commits_and_the_artifacts(shared, model):
    need_program("git")
    shop, other = make_checkout(shared.root / "shop"), shared.another_node()
    other.configure(model.provider())
    work = 'echo two > lid.txt; mkdir "$REMIT_ARTIFACTS/a"; echo Draft > "$REMIT_ARTIFACTS/a/b"'
    model.play(call("shell", command=f"{work}; echo Noted > $REMIT_NOTES/n; echo $PWD $REMIT_NOTES"), finish())
    first = shared.ran(prompt="Mend the lid.", model="scripted:small", repository=str(shop))

    def read_remembered_paths(request):
        clone, notes = request.results[0].split()
        return call("shell", command=f"cat {clone}/lid.txt {notes}/n $REMIT_ARTIFACTS/a/b; echo b > new")

    model.play(read_remembered_paths, finish())
    second = replied(other, first, "Go on.")
    assert model.requests[-1].results[-1] == "two\nNoted\nDraft\n"
    assert [each["path"] for each in second["changes"]] == ["lid.txt", "new"]
