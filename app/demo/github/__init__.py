"""A local stand-in for GitHub, at HTTP level and with real git behind it."""

from app.demo.github.driver import HostedRepository
from app.demo.github.stand_in import StandIn

__all__ = ["HostedRepository", "StandIn"]
