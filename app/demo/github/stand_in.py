"""Starts and stops the stand-in, and creates its repositories."""

import secrets
import socket
import tempfile
import threading
import time
from collections.abc import Mapping
from contextlib import ExitStack
from pathlib import Path
from typing import Self

import uvicorn

from app.demo.github import auth
from app.demo.github.driver import Files, HostedRepository, commit_files
from app.demo.github.git import Git
from app.demo.github.server import Server
from app.demo.github.state import App, GitHubState, Repo
from app.demo.github.webhooks import Webhooks
from app.github.manifest import EVENTS, PERMISSIONS


class StandIn:
    """GitHub on a free loopback port, with our App registered, for the length of a `with` block."""

    # The tests put subclasses here, which record traffic, inject faults and do more as a user.
    state_class = GitHubState
    webhooks_class = Webhooks
    server_class = Server
    repository_class = HostedRepository

    def __init__(self) -> None:
        # Naming the protocol makes asyncio set TCP_NODELAY, without which each answer lags 40 ms.
        self._socket = socket.socket(socket.AF_INET, socket.SOCK_STREAM, socket.IPPROTO_TCP)
        self._socket.bind(("127.0.0.1", 0))
        self.url = f"http://127.0.0.1:{self._socket.getsockname()[1]}"
        self.app = App(
            id=4242,
            name="Proofpatch",
            owner="maintainer",
            private_key=auth.app_key_pem(),
            webhook_secret=secrets.token_hex(20),
            permissions=dict(PERMISSIONS),
            events=list(EVENTS),
        )
        self.app_id, self.private_key = self.app.id, self.app.private_key
        self.webhook_secret = self.app.webhook_secret
        self.webhooks = self.webhooks_class(self.app)
        self._github = self.state_class(self.url, self.app, self.webhooks.send)
        self.api_url = self._github.api_url
        self._server = self.server_class(self._github, self.webhooks)
        self._cleanup = ExitStack()

    def __enter__(self) -> Self:
        folder = tempfile.TemporaryDirectory(prefix="proofpatch-github-")
        self._directory = Path(self._cleanup.enter_context(folder))
        self.webhooks.start()
        self._cleanup.callback(self.webhooks.stop)
        config = uvicorn.Config(
            self._server.application(),
            log_config=None,
            log_level=None,
            access_log=False,
            lifespan="off",
            ws="none",
            timeout_keep_alive=60,
            timeout_graceful_shutdown=2,
        )
        server = uvicorn.Server(config)
        thread = threading.Thread(
            target=server.run, args=([self._socket],), name="stand-in", daemon=True
        )
        self._socket.listen()  # so that a request sent before the server is ready waits
        thread.start()
        self._cleanup.callback(thread.join)
        self._cleanup.callback(setattr, server, "should_exit", True)
        while not server.started:
            if not thread.is_alive():
                raise RuntimeError("The stand-in's server did not start.")
            time.sleep(0.002)
        return self

    def __exit__(self, *_: object) -> None:
        self._cleanup.close()
        if crashes := self._server.crashes:
            raise RuntimeError("The stand-in or a request hook failed.") from crashes[0]

    def create_repository(
        self,
        name: str = "acme/widgets",
        source: Path | Files | None = None,
        *,
        default_branch: str = "main",
        private: bool = False,
        roles: Mapping[str, str] | None = None,
        drafts: bool = True,
        installed: bool = True,
    ) -> HostedRepository:
        """Create a repository from a local repository's HEAD, from some files, or empty.

        Roles are admin, maintain, write, triage and read. Unless they are given,
        `maintainer` is an admin and `reviewer` can write.
        """
        github = self._github
        with github.lock:
            repo_id = github.new_id()
            git = Git(self._directory / f"{repo_id}.git")
            granted = {"maintainer": "admin", "reviewer": "write"} if roles is None else dict(roles)
            repo = Repo(repo_id, name, git, default_branch, private, granted, drafts)
            ref = f"refs/heads/{default_branch}"
            git.run("symbolic-ref", "HEAD", ref)
            if isinstance(source, Path):
                git.run(
                    "fetch", "--quiet", "--update-shallow", str(source.resolve()), f"HEAD:{ref}"
                )
                repo.branches[default_branch] = git.text("rev-parse", ref)
            elif source:
                sha = commit_files(git, None, source, "Start the project", "maintainer")
                git.run("update-ref", ref, sha)
                repo.branches[default_branch] = sha
            github.repos[repo.id] = github.names[name.lower()] = repo
            if installed:
                github.install(repo)
        return self.repository_class(github, repo)
