"""Decides which policy applies to a repository on this server."""

from collections.abc import Callable
from dataclasses import dataclass

from app.policy import Policy, capped


@dataclass
class Policies:
    operator: Policy | None  # no repository can loosen it
    fixed: Policy | None  # a demo's --config, which replaces every repository's file

    def in_force(self, read_file: Callable[[], Policy]) -> Policy:
        """The repository's policy, or the fixed one, capped by the operator's."""
        if self.fixed and self.operator is None:
            return self.fixed
        return capped(self.fixed or read_file(), self.operator)
