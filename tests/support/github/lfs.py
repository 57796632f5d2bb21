"""Downloads from the fake GitHub's Git LFS server, by the batch API. As on GitHub, the files are at another address."""

from tests.support.github.routes import helper, setup

_TYPE = {"Content-Type": "application/vnd.git-lfs+json"}


@setup
def _start(github):
    github.lfs = {}


@helper
def answer_lfs_batch(github, call):
    def describe(asked):
        if asked["oid"] not in github.lfs:
            return asked | {"error": {"code": 404, "message": "Object does not exist on the server"}}
        return asked | {"authenticated": True, "actions": {"download": {"href": f"{github.url}/lfs/{asked['oid']}"}}}

    return 200, {"transfer": "basic", "objects": list(map(describe, call.json["objects"]))}, _TYPE
