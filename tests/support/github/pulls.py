"""Pull requests on the fake GitHub: listing, reading and opening them."""

import subprocess

from tests.support.github.routes import NOT_FOUND, helper, invalid, now, paged, route, setup


@setup
def _start(github):
    github.pulls, github.has_drafts, github.filters_by_head = [], True, True


@helper
def add_pull(github, head, state="open", by="anna", **keys):
    pull = github.new_item("pull", by, state=state)
    pull |= {"head": {"ref": head, "repo": {"full_name": github.name}}, "base": {"ref": "main"}} | keys
    github.pulls.append(pull)
    return pull


@helper
def find_pull(github, number):
    return next((each for each in github.pulls if each["number"] == number), None)


@helper
def head_of(github, pull):
    """The commit that a pull request is at. A fork's is under refs/pull alone."""
    refs = (f"refs/pull/{pull['number']}/head", f"refs/heads/{pull['head']['ref']}")
    return next(filter(None, (github.git("rev-parse", "--verify", "--quiet", ref) for ref in refs)), "")


@helper
def merge(github, number, by="anna"):
    """Squash a pull request into its base, and delete its branch."""
    pull = github.find_pull(number)
    head, base = github.head_of(pull), f"refs/heads/{pull['base']['ref']}"
    tree, identity = github.git("merge-tree", "--write-tree", base, head), ("-c", "user.name=A", "-c", "user.email=a@b")
    github.git("update-ref", base, github.git(*identity, "commit-tree", "-p", base, "-m", f"Merge #{number}", tree))
    github.git("update-ref", f"refs/pull/{number}/head", head)
    github.git("update-ref", "-d", f"refs/heads/{pull['head']['ref']}")
    pull |= {"merged": True, "merged_at": now()}
    github.add_issue_event(number, "merged", by)
    github.set_state(number, "closed", by)


@helper
def diff_of(github, pull):
    command = ["git", "diff", f"refs/heads/{pull['base']['ref']}...{github.head_of(pull)}"]
    return subprocess.run(command, cwd=github.folder, capture_output=True).stdout


@route("GET", "/pulls", "pull_requests")
def _list(github, call):
    found = [each for each in github.pulls if call.query.get("state", "open") in ("all", each["state"])]
    if github.filters_by_head and ":" in (head := call.query.get("head", "")):
        found = [each for each in found if f"{github.name.partition('/')[0]}:{each['head']['ref']}" == head]
    found = github.in_order(call, found) if "sort" in call.query else found
    return paged(github, call, [_with_commit(github, each) for each in found])


@route("GET", r"/pulls/(\d+)", "pull_requests")
def _get(github, call, number):
    if not (pull := github.find_pull(number)):
        return NOT_FOUND
    if "diff" in call.headers.get("accept", ""):
        return 200, github.diff_of(pull)
    return 200, _with_commit(github, pull)


def _with_commit(github, pull):
    return pull | {"head": {"sha": github.head_of(pull)} | pull["head"]}


@route("POST", "/pulls", "pull_requests")
def _create(github, call):
    asked = call.json
    head, base = asked.pop("head"), asked.pop("base")
    if not github.git("rev-list", f"refs/heads/{base}..refs/heads/{head}"):
        return invalid(f"No commits between {base} and {head}")
    if any(each["head"]["ref"] == head and each["state"] == "open" for each in github.pulls):
        return invalid(f"A pull request already exists for acme:{head}.")
    if asked.get("draft") and not github.has_drafts:
        return invalid("Draft pull requests are not supported in this repository.")
    return 201, github.add_pull(head, by=call.login, base={"ref": base}, **asked)
