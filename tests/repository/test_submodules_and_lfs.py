"""A clone has its submodules and Git LFS files, within its owner's access, and no change to them is lost unsaid."""

import hashlib

import pytest

from tests.repository.checkouts import become_member, link, make_checkout, proposing, sh
from tests.support.programs import need_program

ADD = "git -c protocol.file.allow=always submodule -q add"
PHOTO = b"A photo of a teapot\n"
PHOTO_ID = hashlib.sha256(PHOTO).hexdigest()


def add_photo(folder):
    need_program("git-lfs")
    (folder / "a photo.png").write_bytes(PHOTO)
    sh(folder, "git lfs install --local --skip-repo; git lfs track '*.png'; git add .; git commit -qm Photo")


@pytest.fixture
def part(shop):
    return make_checkout(shop.parent / "part")


def test_a_folders_submodules_are_there_however_deep(world, shop, part):
    add_photo(part)
    link(part, "inner", "../inner", sh(make_checkout(shop.parent / "inner"), "git rev-parse fix"))
    link(shop, "libs/part", "../part", sh(part, "git rev-parse HEAD"))
    sh(
        shop,
        f"""{ADD} ../inner 'own copy'; cd 'own copy'
        git checkout -q --detach; echo mine > lid.txt; git commit -qam Mine""",
    )
    sh(shop, "git commit -qam Own")
    script = (
        "cat libs/part/*.png libs/part/inner/lid.txt own*/lid.txt; git status -s; git submodule status | grep -c '^ '"
    )
    run = world.ran(repository=str(shop), shell=script)
    assert (run["status"], run["warnings"], run["changes"]) == ("succeeded", [], []), run["message"]
    assert world.output(run) == f"{PHOTO.decode()}two\nmine\n2\n"


@pytest.mark.parametrize(
    ("script", "lost"),
    [
        ("echo new > part/lid.txt", "the submodule part"),
        ("cd part; touch new; git add .; git commit -qm New; git tag v2", "the submodule part"),
        ("echo new > a*.png; touch kept", "the Git LFS file a photo.png"),
        ("echo new > b.png; git add .; git commit -qm New", "the Git LFS file b.png"),
        ("git -C part checkout -q origin/fix; git mv a*.png b.png; mkdir part/build; touch part/build/x b.png", None),
    ],
)
def test_a_change_that_cannot_be_kept_fails_the_run(world, shop, part, script, lost):
    add_photo(shop)
    link(shop, "part", "../part", sh(part, "git rev-parse main"))
    run = world.ran(repository=str(shop), shell=script.replace("> a*.png", "> 'a photo.png'"))
    if lost:
        assert run["reason"] == "work-not-kept" and f"Its changes to {lost} cannot be kept" in run["message"]
    else:
        assert (run["status"], [each["path"] for each in run["changes"]]) == (
            "succeeded",
            ["a photo.png", "b.png", "part"],
        )


def test_a_merge_that_moves_a_submodule_or_brings_an_lfs_file_is_kept_as_it_is(world, shop, part):
    link(shop, "part", "../part", sh(part, "git rev-parse main"))
    sh(shop, "git checkout -qb next")
    link(shop, "part", "../part", sh(part, "git rev-parse fix"))
    add_photo(shop)
    run = world.ran(repository={"source": str(shop), "branch": "main"}, shell="git merge -q origin/next")
    assert (run["status"], run["work"]["commit"]) == ("succeeded", sh(shop, "git rev-parse next")), run["message"]


def test_what_setup_and_verify_write_in_them_is_no_change(world, shop, part):
    add_photo(shop)
    link(shop, "part", "../part", sh(part, "git rev-parse main"))
    setup = "touch part/built; echo small > 'a photo.png'"
    run = world.ran(repository=str(shop), setup=setup, shell="echo new > lid.txt", verify="touch part/report")
    assert (run["status"], [each["path"] for each in run["changes"]]) == ("succeeded", ["lid.txt"]), run["message"]


@pytest.mark.parametrize("is_member", [False, True])
def test_a_submodule_beyond_the_owners_or_the_tasks_access_stops_the_run(world, shop, part, is_member):
    private = part if is_member else make_checkout(world.root / "private")
    link(shop, "part", private, sh(private, "git rev-parse main"))
    add_photo(shop)
    if is_member:
        become_member(world, read=[shop])
    run = world.ran(repository=str(shop), shell="true")
    assert run["reason"] == "repository-unreachable" and "`submodules: false`" in run["message"]
    assert ("An admin has not allowed" if is_member else "may not read") in run["message"]
    run = world.ran(repository={"source": str(shop), "submodules": False, "lfs": False}, shell="ls -A part; cat *.png")
    assert (run["status"], world.output(run)[:8], run["changes"]) == ("succeeded", "version ", [])


def test_on_github_the_token_fetches_them_and_goes_nowhere_else(world, shop, part, by_token):
    by_token.others = {"acme/part": part, "acme/payroll": part}
    commit = sh(
        part,
        """git checkout -q --detach; git commit -q --allow-empty -m Off
        git update-ref refs/pull/1/head @; git rev-parse @""",
    )
    sh(shop, f"git config -f .lfsconfig lfs.url {by_token.url}/elsewhere")
    add_photo(shop)
    link(shop, "part", "../part.git", commit)
    link(shop, "same", "git@127.0.0.1:acme/part.git", sh(part, "git rev-parse fix"))
    sh(shop, f"git push -q --no-verify {by_token.folder} main")
    adds = f"""git config -f .gitmodules submodule.pay.path pay; git config -f .gitmodules submodule.pay.url ../payroll
        mkdir -p pay; git update-index --add --cacheinfo 160000,{commit},pay"""
    proposing(world, shell=f"cat *.png part/lid.txt same/lid.txt; {adds}; ls -A pay")
    run = world.run()
    assert run["reason"] == "repository-unreachable" and "Git LFS files" in run["message"]
    by_token.lfs[PHOTO_ID] = PHOTO
    world.approve()
    for warnings in ([], ["The submodule pay is empty, as the base branch does not have its address."]):
        run = world.run()
        assert (world.output(run), run["warnings"]) == (f"{PHOTO.decode()}one\ntwo\n", warnings), run["message"]
    [download] = [each for each in by_token.calls if each.path.startswith("/lfs/")]
    assert "authorization" not in download.headers
    assert not [each.path for each in by_token.calls if "elsewhere" in each.path or "payroll" in each.path]
