"""A repository, its branches and its commits, as JSON."""

from datetime import UTC, datetime
from urllib.parse import quote

from app.demo.github.git import Commit, Person
from app.demo.github.payloads.accounts import user
from app.demo.github.payloads.fields import EPOCH, each, id_of, ids, links, timestamp
from app.demo.github.state import GitHubState, Json, Repo

_REPOSITORY_LINKS = """archive assignees blobs branches collaborators comments commits compare
    contents contributors deployments downloads events forks git git_commits git_refs git_tags hooks
    issue_comment issue_events issues keys labels languages merges milestones notifications pulls
    releases ssh stargazers statuses subscribers subscription svn tags teams trees"""
_REPOSITORY_COUNTS = """forks forks_count open_issues open_issues_count stargazers_count
    watchers watchers_count"""


class RepositoryPayloads:
    def __init__(self, github: GitHubState, repo: Repo) -> None:
        self._github, self._repo = github, repo
        self.api = f"{github.api_url}/repos/{repo.full_name}"
        self.web = f"{github.url}/{repo.full_name}"

    def user(self, login: str) -> Json | None:
        return None if login in self._github.deleted_users else user(self._github, login)

    def repository(self) -> Json:
        repo = self._repo
        return {
            **ids(repo.id),
            **links(self.api, _REPOSITORY_LINKS),
            **each(_REPOSITORY_COUNTS, 0),
            **each("fork disabled has_downloads has_projects has_wiki has_pages", False),
            **each("description homepage language license mirror_url", None),
            **each("created_at updated_at pushed_at", EPOCH),
            "name": repo.full_name.partition("/")[2],
            "full_name": repo.full_name,
            "owner": user(self._github, repo.owner),
            "private": repo.private,
            "archived": repo.archived,
            "size": repo.size_kb,
            "has_issues": True,
            "default_branch": repo.default_branch,
            "html_url": self.web,
            "clone_url": f"{self.web}.git",
        }

    def ref(self, branch: str) -> Json:
        sha = self._repo.branches[branch]
        return {
            "ref": f"refs/heads/{branch}",
            "node_id": f"N_{id_of(branch)}",
            "url": f"{self.api}/git/refs/heads/{quote(branch)}",
            "object": {"type": "commit", "sha": sha, "url": f"{self.api}/git/commits/{sha}"},
        }

    def _commit_link(self, sha: str) -> Json:
        url, page = f"{self.api}/commits/{sha}", f"{self.web}/commit/{sha}"
        return {"sha": sha, "url": url, "html_url": page}

    def git_commit(self, commit: Commit) -> Json:
        signed = commit.sha in self._repo.signed
        return {
            **self._commit_link(commit.sha),
            "node_id": f"N_{commit.sha}",
            "message": commit.message,
            "author": _person(commit.author),
            "committer": _person(commit.committer),
            "tree": {"sha": commit.tree, "url": f"{self.api}/git/trees/{commit.tree}"},
            "parents": [self._commit_link(sha) for sha in commit.parents],
            "verification": {
                **each("signature payload verified_at", None),
                "verified": signed,
                "reason": "valid" if signed else "unsigned",
            },
        }

    def commit(self, commit: Commit) -> Json:
        details = self.git_commit(commit)
        outer = {name: details.pop(name) for name in ("sha", "node_id", "html_url", "parents")}
        return outer | {
            **links(details["url"], "comments"),
            "commit": details | {"comment_count": 0},
            "author": commit.author.login and self.user(commit.author.login),
            "committer": commit.committer.login and self.user(commit.committer.login),
        }


def _person(person: Person) -> Json:
    date = timestamp(datetime.fromtimestamp(person.time, UTC))
    return {"name": person.name, "email": person.email, "date": date}
