"""What a pipeline works with."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass

from cryptography.hazmat.primitives.asymmetric.ed25519 import Ed25519PrivateKey

from agent.chat import Models
from agent.tools.base import OutsideTool
from app.policy import Policy
from sandbox.sandboxes import Sandboxes
from verifier.checks.baseline import Baselines


@dataclass(frozen=True)
class Resources:
    # Its `cancelled` event stops the whole run, the model's wait included.
    sandboxes: Sandboxes
    models: Callable[[], Models]
    baselines: Baselines | None = None
    outside: Callable[[Policy], Sequence[OutsideTool]] = lambda _: ()
    spent_today: Callable[[], float] = lambda: 0
    signing_key: Ed25519PrivateKey | None = None
    # Caps the keys that `/agent setup` tries.
    operator_policy: Policy | None = None
