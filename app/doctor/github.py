"""Checks the GitHub App's credentials, permissions, events, installations and webhook."""

from collections.abc import Iterator, Mapping
from contextlib import ExitStack, closing
from datetime import UTC, datetime, timedelta
from functools import cached_property
from typing import TYPE_CHECKING

from app.doctor.check import Check, CheckFailed, attempt, skipped
from app.keys import Credentials, read_credentials
from app.settings import PREFIX, Settings
from app.web.public_address import address_problem
from templates.wording import plural

if TYPE_CHECKING:
    from app.github.app import GitHubApp, HookConfig, Identity

NAMES = ("app", "permissions", "events", "installations", "webhook_url", "webhook_secret")

_ACCESS = ("none", "read", "write", "admin")
_IN_SETTINGS = "In the App's settings on GitHub,"


def check_github(settings: Settings) -> Iterator[Check]:
    with ExitStack() as stack:
        app = _App(settings, stack)
        cure = (
            f"Check {PREFIX}APP_ID, {PREFIX}PRIVATE_KEY and {PREFIX}GITHUB_URL, "
            "and this machine's clock and network."
        )
        yield (known := attempt("app", app.known, cure))
        probes = (app.permissions, app.events, app.installations, app.hook_url, app.hook_secret)
        for name, probe in zip(NAMES[1:], probes, strict=True):
            if known.result == "passed":
                yield attempt(name, probe, "Try again when GitHub answers.")
            else:
                yield skipped(name, "app")


class _App:
    def __init__(self, settings: Settings, stack: ExitStack) -> None:
        self._settings = settings
        self._stack = stack

    def known(self) -> str:
        return f"GitHub knows the App as {self._identity.slug}."

    def permissions(self) -> str:
        granted = self._identity.permissions
        if "workflows" in granted:
            raise CheckFailed(
                "The App may change workflows, so GitHub would not stop a patch that does.",
                f"{_IN_SETTINGS} under Permissions & events, set Workflows to No access.",
            )
        if lacking := _lacking(granted):
            raise CheckFailed(
                f"The App lacks {lacking}.", f"{_IN_SETTINGS} add them under Permissions & events."
            )
        return "The App has every permission that it needs."

    def events(self) -> str:
        from app.github.manifest import EVENTS, OPTIONAL_EVENTS

        # With write access to checks, GitHub sends their events unasked.
        implied = ("check_run", "check_suite") * (
            self._identity.permissions.get("checks") == "write"
        )
        absent = [name for name in EVENTS if name not in (*self._identity.events, *implied)]
        if missing := [name for name in absent if name not in OPTIONAL_EVENTS]:
            raise CheckFailed(
                f"The App is not subscribed to {', '.join(missing)}.",
                f"{_IN_SETTINGS} subscribe to them under Permissions & events.",
            )
        advice = (f" Subscribe it to {name} as well, {OPTIONAL_EVENTS[name]}." for name in absent)
        return f"The App receives every event that it needs.{''.join(advice)}"

    def installations(self) -> str:
        active = [each for each in self._github.installations() if not each.suspended]
        served = [each for each in active if self._settings.serves(f"{each.account}/")]
        if not served:
            allowed = f" that {PREFIX}ALLOWED_OWNERS lists" if active else ""
            raise CheckFailed(
                f"The App is not active on any account{allowed}.",
                f"Install it at {self._identity.html_url}/installations/new.",
            )
        for each in served:
            if (lacking := _lacking(each.permissions)) and not _lacking(self._identity.permissions):
                raise CheckFailed(
                    f"{each.account} has not granted {lacking}.",
                    "An owner of that account must accept the App's new permissions on GitHub.",
                )
        return f"Installed on {plural(len(served), 'account')}."

    def hook_url(self) -> str:
        public_url = self._settings.public_url or self._credentials.public_url
        actual = self._hook.url.partition("?")[0]
        if not public_url:
            raise CheckFailed(
                "This server does not know its address, so its comments cannot link to run pages.",
                f"Set {PREFIX}PUBLIC_URL. GitHub sends webhooks to {actual or 'nowhere'}.",
            )
        if problem := address_problem(public_url, self._settings.github_url):
            raise CheckFailed(
                problem, f"Set {PREFIX}PUBLIC_URL to a public address, or a tunnel's."
            )
        if actual != f"{public_url}/webhook":
            raise CheckFailed(
                f"GitHub sends webhooks to {actual or 'nowhere'}.",
                f"{_IN_SETTINGS} set Webhook URL to {public_url}/webhook.",
            )
        if lost := [status for status in self._missed if status != 401]:
            answer = f"status {lost[-1]}" if lost[-1] else "no answer"
            raise CheckFailed(
                f"{plural(len(lost), 'webhook')} of the last hour did not arrive ({answer}).",
                f"Start `proofpatch serve`, and check that {public_url} leads to it.",
            )
        return f"GitHub sends webhooks to {actual}."

    def hook_secret(self) -> str:
        """GitHub never shows the secret, so a mismatch is known only by refused deliveries."""
        cure = f"{_IN_SETTINGS} set Webhook secret, and put the same in {PREFIX}WEBHOOK_SECRET."
        if not self._credentials.webhook_secret:
            raise CheckFailed("This server has no webhook secret, so it accepts no webhook.", cure)
        if not self._hook.has_secret:
            raise CheckFailed(
                "GitHub has no webhook secret, so this server refuses its webhooks.", cure
            )
        if refused := self._missed.count(401):
            raise CheckFailed(
                f"{plural(refused, 'webhook')} of the last hour had a bad signature.", cure
            )
        return "Both sides have a secret, and no webhook of the last hour was refused."

    @cached_property
    def _credentials(self) -> Credentials:
        return read_credentials(self._settings)

    @cached_property
    def _github(self) -> "GitHubApp":
        app_id, key = self._credentials.app_id, self._credentials.private_key
        if not app_id and not key:
            raise CheckFailed(
                "No App is set up.", "Run `proofpatch serve`, and open the link it prints."
            )
        if not app_id or not key:
            missing = f"{PREFIX}{'PRIVATE_KEY' if app_id else 'APP_ID'}"
            raise CheckFailed(
                f"{missing} is not set.", "Take it from the App's settings on GitHub."
            )
        from app.github.app import GitHubApp

        github = GitHubApp(app_id, key, self._settings.api_url, timeout=10, retry_delays=())
        return self._stack.enter_context(closing(github))

    @cached_property
    def _identity(self) -> "Identity":
        return self._github.identity()

    @cached_property
    def _hook(self) -> "HookConfig":
        return self._github.hook_config()

    @cached_property
    def _missed(self) -> list[int]:
        since = datetime.now(UTC) - timedelta(hours=1)
        return [delivery.status_code for delivery in self._github.missed_deliveries(since)]


def _lacking(granted: Mapping[str, str]) -> str:
    from app.github.manifest import PERMISSIONS

    return ", ".join(
        f"{name} ({needed})"
        for name, needed in PERMISSIONS.items()
        if _ACCESS.index(granted.get(name, "none")) < _ACCESS.index(needed)
    )
