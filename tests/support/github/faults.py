"""Failures, delays and rate limits that a test can ask the stand-in for."""

import math
import re
import threading
import time
from dataclasses import dataclass

from app.demo.github.state import MOST_TREE_ENTRIES, GitHubState, Refusal, now


@dataclass
class Fault:
    method: str
    path: str
    after: bool
    times: int  # left to happen
    status: int
    message: str
    stall: float = 0.0


class Faults:
    """`path` is a regular expression, searched for in the request's path; `method` may be `*`."""

    def __init__(self, github: GitHubState) -> None:
        self.down = False  # while set, the API and git answer 503
        self._github = github
        self._lock = threading.Lock()
        self._planned: list[Fault] = []
        self._limited_until = 0.0
        self._secondary = False

    def fail(
        self,
        method: str,
        path: str,
        status: int = 502,
        *,
        after: bool = False,
        times: int = 1,
        message: str = "Server Error",
    ) -> Fault:
        """Answer with an error; with `after`, once the request has taken effect."""
        return self._plan(Fault(method, path, after, times, status, message))

    def time_out(
        self, method: str, path: str, seconds: float = 35, *, after: bool = False, times: int = 1
    ) -> Fault:
        """Stall for `seconds`, or until the caller gives up, and then answer 504."""
        return self._plan(Fault(method, path, after, times, 504, "Gateway Timeout", seconds))

    def rate_limit(self, seconds: float, *, secondary: bool = False) -> None:
        """Refuse every installation token for this long."""
        self._limited_until, self._secondary = time.time() + seconds, secondary

    def expire_tokens(self) -> None:
        with self._github.lock:
            for token in self._github.tokens.values():
                token.expires_at = now()

    def lag_tokens(self, seconds: float) -> None:
        """Each token that is minted from now on gets 401 for this long."""
        self._github.token_lag = seconds

    def set_clock_back(self, seconds: float) -> None:
        """Judge the App's JWTs as if its machine's clock were this much too fast."""
        self._github.clock_behind = seconds

    def truncate_trees(self, entries: int) -> None:
        """Cut a recursive listing here, as GitHub does at 100,000 entries."""
        self._github.most_tree_entries = entries

    def clear(self) -> None:
        self._github.token_lag = self._github.clock_behind = 0.0
        self._github.most_tree_entries = MOST_TREE_ENTRIES
        with self._lock:
            self.down, self._planned, self._limited_until = False, [], 0.0

    def take(self, method: str, path: str) -> Fault | None:
        if self.down:
            return Fault(method, path, False, 0, 503, "Service Unavailable")
        with self._lock:
            for fault in self._planned:
                if fault.times and fault.method in ("*", method) and re.search(fault.path, path):
                    fault.times -= 1
                    return fault
        return None

    def check_rate_limit(self) -> None:
        left = self._limited_until - time.time()
        if left <= 0:
            return
        if self._secondary:
            headers = {"retry-after": str(math.ceil(left)), "x-ratelimit-remaining": "4000"}
            raise Refusal(403, "You have exceeded a secondary rate limit.", headers=headers)
        reset = str(math.ceil(self._limited_until))
        headers = {"x-ratelimit-remaining": "0", "x-ratelimit-reset": reset}
        raise Refusal(403, "API rate limit exceeded for installation.", headers=headers)

    def _plan(self, fault: Fault) -> Fault:
        with self._lock:
            self._planned.append(fault)
        return fault
