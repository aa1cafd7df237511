"""Pins a run to a base commit, a policy and a task, before any model is paid."""

from contextlib import suppress
from dataclasses import dataclass

from agent.task import Comment, TaskRefused, guard_task
from app.github.closing import closed_issues
from app.github.commands import parse_command
from app.github.errors import GitHubRefused
from app.github.events import GHOST
from app.github.git_data import BranchRule
from app.github.pulls import Pull
from app.github.repository import Repository
from app.github_host.advice import PULL_CLOSED, cancelled
from app.github_host.base_branch import dropped_commit, why_outdated
from app.policy import read_policy
from app.runs.host import patch_name
from app.runs.memory import relevant
from app.runs.run import Carried, PullRequest, Request, Run
from app.services.mirrors import Mirrors
from app.services.policies import Policies
from app.store import notes, runs
from app.store.database import Database
from app.store.records import read_document
from sandbox.checkpoint import Checkpoint
from sandbox.errors import GitError, PatchDoesNotApply

# Each commenter costs a request for their permission.
_MOST_COMMENTERS = 40


def branch_for(run: Run) -> str:
    return run.pull.branch if run.pull else f"proofpatch/issue-{run.place.issue}-{run.id[:6]}"


def _forbids_creating(rule: BranchRule, branch: str) -> bool:
    if rule.type != "branch_name_pattern":
        return rule.type == "creation"
    pattern = str(rule.parameters.get("pattern", ""))
    matches = {
        "starts_with": branch.startswith(pattern),
        "ends_with": branch.endswith(pattern),
        "contains": pattern in branch,
    }.get(rule.parameters.get("operator", ""))
    # We leave a regular expression for GitHub to judge, since a refused push loses nothing.
    return matches is not None and matches == bool(rule.parameters.get("negate"))


@dataclass(frozen=True)
class Preflight:
    database: Database
    mirrors: Mirrors
    policies: Policies
    repository: Repository
    checkpoint: Checkpoint

    def pin(self, run: Run) -> Run:
        pinned = self._pin(run.but(verdict=None, level=None))
        if run.verdict is None:
            return pinned
        # Publishing sent the run back for a newer base. If that fails, it keeps its judged change.
        if ending := pinned.ending:
            return run.ended(ending.outcome, ending.reason, advice=ending.advice)
        return pinned.but(moved_because=self._why_moved(run.base_commit, pinned.base_commit))

    def _pin(self, run: Run) -> Run:
        info = self.repository.info()
        run = run.but(place=run.place.but(repository=info.full_name, private=info.private))
        if (head := self._head_of(info.default_branch)) is None:
            return run.ended("error", "The repository is empty.", advice="Push a commit first.")
        run = run.but(policy=self.policies.in_force(lambda: read_policy(self.checkpoint, head)))
        if run.pull:
            run = self._pin_pull(run, run.pull)
        else:
            run = run.but(base_commit=head, base_branch=info.default_branch)
            run = self._check_branch(run) if run.kind == "fix" else run  # no other makes a branch
        if run.carried and not run.ending:
            run = self._carry(run, run.carried)
        if run.ending:
            return run
        if run.kind in ("fix", "reproduce") and not run.carried:
            return self._with_task(run, run.request)
        return run

    def _head_of(self, branch: str) -> str | None:
        if head := self.repository.branch_head(branch):
            self.mirrors.fetch(self.checkpoint, self.repository, head)
        return head

    def _check_branch(self, run: Run) -> Run:
        branch = branch_for(run)
        folder = branch.partition("/")[0]
        if self.repository.branch_head(folder):
            return run.ended(
                "error",
                f"Git cannot make the branch `{branch}` while there is a branch named `{folder}`.",
                advice=f"Rename or delete `{folder}`, then comment `/agent retry`.",
            )
        for rule in self.repository.branch_rules(branch):
            if _forbids_creating(rule, branch) and not self.repository.may_bypass(rule):
                kind = rule.type.replace("_", " ")
                return run.ended(
                    "error",
                    f"A ruleset's {kind} rule would refuse the branch `{branch}`.",
                    advice="Exclude `proofpatch/**` from that ruleset, or put the App on its "
                    "bypass list, then comment `/agent retry`.",
                )
        return run

    def _pin_pull(self, run: Run, known: PullRequest) -> Run:
        pull = self.repository.pull(known.number)
        base = self._head_of(pull.base_branch)
        if pull.state != "open" or base is None:
            return cancelled(run, PULL_CLOSED)
        self.mirrors.fetch(self.checkpoint, self.repository, pull.head_sha)
        head_tree = self.checkpoint.tree_of(pull.head_sha)
        if run.kind != "fix":  # a fix on a pull request redoes it on the base as it is now
            # Ask GitHub, since git may pick a different merge base where there are several.
            base = self.repository.merge_base(base, pull.head_sha)
        run = run.but(
            pull=known.but(head_commit=pull.head_sha, base_branch=pull.base_branch),
            base_commit=base or "",
            base_branch=pull.base_branch,
            head_tree=head_tree,
            tree=head_tree if run.kind == "verify" else "",
        )
        if run.kind != "fix" and known.ours and (commit := self._dropped_commit(run, pull)):
            # Otherwise a commit that was removed from the base would count as part of the change.
            return run.ended(
                "cancelled",
                f"The branch holds commit `{commit[:12]}`, which the base branch does not have.",
                advice="The approval check says how to put the change on the base as it is now.",
            )
        if base is None:
            raise GitError(f"The pull request has no history in common with `{pull.base_branch}`.")
        return self._with_closed_issue(run, pull) if run.kind == "verify" else run

    def _with_closed_issue(self, run: Run, pull: Pull) -> Run:
        """The tester's task is the issue's text, and nothing that the pull request says."""
        numbers = [run.place.issue] if pull.ours else closed_issues(pull.body, run.place.repository)
        if not numbers:
            return run
        run = run.but(closes=numbers[0])
        # Only a writer's command may spend on a model.
        if not (run.request.comment_id and run.policy.second_opinion):
            return run
        with suppress(GitHubRefused, TaskRefused):  # there is no such issue, or it has no text
            if not (issue := self.repository.issue(run.closes)).is_pull:
                words = {"title": issue.title, "body": issue.body, "issue_author": issue.author}
                return self._with_task(run, run.request.but(**words))
        return run

    def _dropped_commit(self, run: Run, pull: Pull) -> str | None:
        place = run.place
        with self.database.read() as connection:
            earlier = runs.of_pull(connection, place.repository_id, place.issue, pull.number)
        return dropped_commit(self.repository, earlier, run.base_commit or None, pull.head_sha)

    def _carry(self, run: Run, carried: Carried) -> Run:
        """Put a verified change on today's base. If it no longer fits there, a pull request that
        is being restored keeps its old base if it can. Otherwise the agent has to redo it."""
        with self.database.read() as connection:
            patch = read_document(connection, carried.run_id, patch_name(carried.tree))
        if patch is None:
            raise GitError("The earlier change is no longer stored.")
        with suppress(PatchDoesNotApply):
            return run.but(tree=self.checkpoint.apply(run.base_commit, patch))
        if not run.restores:  # its agent's conversation is about the old base
            cause = self._why_moved(carried.base_commit, run.base_commit)
            return run.ended(
                "cancelled",
                f"{cause} meanwhile, and the change does not apply to it any more.",
                advice="Comment `/agent retry` to have the agent redo it there.",
            )
        if run.pull or why_outdated(self.repository, carried.base_commit, run.base_commit):
            return run.afresh()
        self.mirrors.fetch(self.checkpoint, self.repository, carried.base_commit)
        tree = self.checkpoint.apply(carried.base_commit, patch)
        return run.but(base_commit=carried.base_commit, tree=tree)

    def _why_moved(self, commit: str, head: str) -> str:
        return why_outdated(self.repository, commit, head) or "The base branch was replaced"

    def _with_task(self, run: Run, request: Request) -> Run:
        with self.database.read() as connection:
            stored = notes.of_repository(connection, run.place.repository_id)
        text = f"{request.title}\n{request.body}\n{request.guidance}"
        chosen = relevant(stored, text, self.checkpoint.entries(run.base_commit))
        comments, edited = self._comments_before(run)
        task = guard_task(
            request.title,
            request.body,
            comments,
            request.instructions,
            author=request.issue_author,
            notes={str(note.id): note.text for note in chosen},
        )
        return run.but(
            task=task.text,
            flags=list(task.flags),
            comments_left_out=task.left_out + edited,
            notes=chosen,
        )

    def _comments_before(self, run: Run) -> tuple[list[Comment], int]:
        """The conversation as the requester saw it, and how many comments have changed since."""
        asked_at, command = run.request.asked_at or run.created_at, run.request.comment_id
        earlier = [
            comment
            for comment in self.repository.comments(run.closes or run.place.issue)
            if (comment.id < command if command else comment.created_at.timestamp() <= asked_at)
            and not comment.author_is_bot
            and parse_command(comment.body) is None
        ]
        unchanged = [each for each in earlier if each.updated_at.timestamp() <= asked_at]
        recent = list(dict.fromkeys(each.author for each in reversed(unchanged)))[:_MOST_COMMENTERS]
        writers = {author for author in recent if self.repository.can_write(author)}
        comments = [
            Comment(
                None if each.author == GHOST else each.author, each.body, each.author in writers
            )
            for each in unchanged
        ]
        return comments, len(earlier) - len(unchanged)
