"""The API for reading trees and blobs."""

import base64

from app.demo.github.calls import REPO, Answer, Call, Operation
from app.demo.github.git import GitFailed
from app.demo.github.state import Json, not_found


def get_tree(call: Call) -> Answer:
    sha, recursive = call.path["sha"], "recursive" in call.query
    depth = ["-r", "-t"] if recursive else []
    listing = _read(call, "ls-tree", "-z", "-l", *depth, "--end-of-options", sha)
    entries = [_entry(line) for line in listing.decode(errors="replace").split("\0")[:-1]]
    shown = entries[: call.github.most_tree_entries] if recursive else entries
    url = f"{call.render.api}/git/trees/{sha}"
    return Answer({"sha": sha, "url": url, "tree": shown, "truncated": len(shown) < len(entries)})


def get_blob(call: Call) -> Answer:
    sha = call.path["sha"]
    data = _read(call, "cat-file", "blob", "--end-of-options", sha)
    blob = {
        "sha": sha,
        "node_id": f"N_{sha}",
        "url": f"{call.render.api}/git/blobs/{sha}",
        "size": len(data),
        "encoding": "base64",
        "content": base64.encodebytes(data).decode(),  # in short lines, as GitHub sends it
    }
    return Answer(blob)


def _read(call: Call, *arguments: str) -> bytes:
    try:
        return call.repo.git.run(*arguments)
    except GitFailed:
        raise not_found() from None


def _entry(line: str) -> Json:
    details, _, path = line.partition("\t")
    mode, kind, sha, size = details.split()
    entry: Json = {"path": path, "mode": mode, "type": kind, "sha": sha}
    return entry | {"size": int(size)} if kind == "blob" else entry


OPERATIONS = (
    Operation("GET", REPO + "/git/trees/{sha}", "contents=read", get_tree),
    Operation("GET", REPO + "/git/blobs/{sha}", "contents=read", get_blob),
)
