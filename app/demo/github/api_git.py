"""The Git Data API, and the rulesets that protect branches."""

import base64
import re

from app.demo.github import auth
from app.demo.github.calls import REPO, Answer, Call, Operation
from app.demo.github.git import Commit, GitFailed
from app.demo.github.state import Json, Refusal, Repo, Rule, not_found

_BLOB_BYTES = 40 * 2**20
_MODES = {"100644": "blob", "100755": "blob", "120000": "blob", "160000": "commit"}
_WORKFLOWS = ".github/workflows/"
_SHA = re.compile("[0-9a-f]{40}")


def known_commit(repo: Repo, sha: str) -> Commit:
    try:
        if _SHA.fullmatch(sha):
            return repo.git.commit(sha)
    except GitFailed:
        pass
    raise Refusal(422, f"No commit found for SHA: {sha}")


def _check_tree(repo: Repo, sha: str) -> None:
    if not _SHA.fullmatch(sha) or not repo.git.succeeds("cat-file", "tree", sha):
        raise Refusal(422, f"Tree SHA does not exist: {sha}")


def _check_not_empty(repo: Repo) -> None:
    if not repo.branches:
        raise Refusal(409, "Git Repository is empty.")


def _check_may_change_workflows(call: Call) -> None:
    assert call.token
    if not auth.grants(call.token.permissions, "workflows", "write"):
        raise auth.not_accessible("contents=write,workflows=write")


def create_blob(call: Call) -> Answer:
    _check_not_empty(call.repo)
    text = call.required("content")
    content = base64.b64decode(text) if call.body.get("encoding") == "base64" else text.encode()
    if len(content) > _BLOB_BYTES:
        raise Refusal(422, "Sorry, your input was too large to process.")
    sha = call.repo.git.write("blob", content)
    return Answer({"sha": sha, "url": f"{call.render.api}/git/blobs/{sha}"}, 201)


def create_tree(call: Call) -> Answer:
    git, base, items = call.repo.git, call.body.get("base_tree"), call.required("tree")
    _check_not_empty(call.repo)
    if not items:
        raise Refusal(422, "Invalid tree info")
    changes = [_change(call, item) for item in items]
    try:
        deleted = {path for path, _, sha in changes if not sha}
        if deleted and not (base and deleted.issubset(git.entries(base))):
            raise Refusal(422, "GitRPC::BadObjectState")
        sha = git.write_tree(base, changes)
    except GitFailed as error:
        raise Refusal(422, f"Invalid tree info: {error}") from None
    entries = [
        {"path": path, "mode": mode, "type": kind, "sha": entry}
        for path, (mode, kind, entry) in git.entries(sha, recursive=False).items()
    ]
    url = f"{call.render.api}/git/trees/{sha}"
    return Answer({"sha": sha, "url": url, "tree": entries, "truncated": False}, 201)


def _change(call: Call, item: Json) -> tuple[str, str, str | None]:
    path, mode = item.get("path", ""), item.get("mode", "")
    if {"", ".", "..", ".git"}.intersection(path.lower().split("/")):
        raise Refusal(422, "tree.path contains a malformed path component")
    if mode not in _MODES or item.get("type") != _MODES[mode]:
        raise Refusal(422, "Must supply a valid tree.mode and tree.type")
    if ("sha" in item) == bool(item.get("content")):
        raise Refusal(422, "Must supply either tree.sha or tree.content, and not both.")
    if path.startswith(_WORKFLOWS):
        _check_may_change_workflows(call)
    if "sha" in item:
        return path, mode, item["sha"]
    return path, mode, call.repo.git.write("blob", item["content"].encode())


def create_commit(call: Call) -> Answer:
    repo, tree = call.repo, call.required("tree")
    _check_tree(repo, tree)
    parents = [known_commit(repo, sha).sha for sha in call.body.get("parents", [])]
    signed = not {"author", "committer", "signature"}.intersection(call.body)
    author = call.body.get("author", {}).get("name", call.github.app.bot)
    sha = repo.git.write_commit(call.required("message"), tree, parents, author, on_web=signed)
    if signed:
        repo.signed.add(sha)
    return Answer(call.render.git_commit(repo.git.commit(sha)), 201)


def get_commit(call: Call) -> Answer:
    _check_not_empty(call.repo)
    sha = call.repo.branches.get(call.path["sha"], call.path["sha"])
    return Answer(call.render.commit(known_commit(call.repo, sha)))


def compare(call: Call) -> Answer:
    git, (base, _, head) = call.repo.git, call.path["basehead"].partition("...")
    try:
        merge_base = git.text("merge-base", "--end-of-options", base, head)
    except GitFailed:
        raise Refusal(404, f"No common ancestor between {base} and {head}.") from None
    ahead, behind = git.commits_between(base, head), git.commits_between(head, base)
    status = ("identical", "ahead", "behind", "diverged")[bool(ahead) + 2 * bool(behind)]
    url = f"{call.render.web}/compare/{call.path['basehead']}"
    return Answer(
        dict.fromkeys(("url", "html_url", "permalink_url", "diff_url", "patch_url"), url)
        | {
            "base_commit": call.render.commit(git.commit(base)),
            "merge_base_commit": call.render.commit(git.commit(merge_base)),
            "status": status,
            "ahead_by": len(ahead),
            "behind_by": len(behind),
            "total_commits": len(ahead),
            "commits": [call.render.commit(commit) for commit in ahead[: call.page_size]],
        }
    )


def get_ref(call: Call) -> Answer:
    _check_not_empty(call.repo)
    if call.path["branch"] not in call.repo.branches:
        raise not_found()
    return Answer(call.render.ref(call.path["branch"]))


def create_ref(call: Call) -> Answer:
    repo, ref = call.repo, call.required("ref")
    _check_not_empty(repo)
    branch, sha = ref.removeprefix("refs/heads/"), known_commit(repo, call.required("sha")).sha
    if branch == ref:
        raise Refusal(422, f"{ref} is not a valid ref name.")
    if branch in repo.branches:
        raise Refusal(422, "Reference already exists")
    _check_rules(repo, branch, {"creation"}, sha)
    # A new branch is compared with the default one, however old the commit that it starts from.
    if repo.git.text("diff-tree", "-r", repo.branches[repo.default_branch], sha, "--", _WORKFLOWS):
        _check_may_change_workflows(call)
    call.activity.set_branch(branch, sha)
    return Answer(call.render.ref(branch), 201)


def update_ref(call: Call) -> Answer:
    repo, branch = call.repo, _existing_branch(call)
    sha = known_commit(repo, call.required("sha")).sha
    broken = {"update", "pull_request"}
    if not repo.git.is_ancestor(repo.branches[branch], sha):
        if not call.body.get("force"):
            raise Refusal(422, "Update is not a fast forward")
        broken.add("non_fast_forward")
    _check_rules(repo, branch, broken, sha)
    call.activity.set_branch(branch, sha)
    return Answer(call.render.ref(branch))


def delete_ref(call: Call) -> Answer:
    branch = _existing_branch(call)
    _check_rules(call.repo, branch, {"deletion"}, None)
    call.activity.delete_branch(branch)
    return Answer(status=204)


def _existing_branch(call: Call) -> str:
    if call.path["branch"] not in call.repo.branches:
        raise Refusal(422, "Reference does not exist")
    return str(call.path["branch"])


def _check_rules(repo: Repo, branch: str, broken: set[str], sha: str | None) -> None:
    if sha and sha not in repo.signed:
        broken = broken | {"required_signatures"}
    binding = (rule for rule in repo.rules_for(branch) if not rule.app_may_bypass)
    if violations := [rule.type for rule in binding if rule.type in broken]:
        raise Refusal(422, f"Repository rule violations found\n\n{', '.join(violations)}")


def list_rules(call: Call) -> Answer:
    """List the branch's rules, including those that the caller may bypass."""

    def show(rule: Rule) -> Json:
        source = {"ruleset_source_type": "Repository", "ruleset_source": call.repo.full_name}
        parameters = {"parameters": rule.parameters} if rule.parameters else {}
        return {"type": rule.type, "ruleset_id": rule.id, **source, **parameters}

    return call.page(call.repo.rules_for(call.path["branch"]), show)


def get_ruleset(call: Call) -> Answer:
    rule = call.look_up({rule.id: rule for rule in call.repo.rules})
    shown = {"id": rule.id, "name": rule.type, "source": call.repo.full_name}
    bypass = "always" if rule.app_may_bypass else "never"
    return Answer(shown | {"enforcement": "active", "current_user_can_bypass": bypass})


_WRITE = "contents=write"

OPERATIONS = (
    Operation("POST", REPO + "/git/blobs", _WRITE, create_blob),
    Operation("POST", REPO + "/git/trees", _WRITE, create_tree),
    Operation("POST", REPO + "/git/commits", _WRITE, create_commit),
    Operation("GET", REPO + "/commits/{sha}", "contents=read", get_commit),
    Operation("GET", REPO + "/compare/{basehead}", "contents=read", compare),
    Operation("GET", REPO + "/git/ref/heads/{branch:path}", "contents=read", get_ref),
    Operation("POST", REPO + "/git/refs", _WRITE, create_ref),
    Operation("PATCH", REPO + "/git/refs/heads/{branch:path}", _WRITE, update_ref),
    Operation("DELETE", REPO + "/git/refs/heads/{branch:path}", _WRITE, delete_ref),
    Operation("GET", REPO + "/rules/branches/{branch:path}", "metadata=read", list_rules),
    Operation("GET", REPO + "/rulesets/{id:int}", "metadata=read", get_ruleset),
)
