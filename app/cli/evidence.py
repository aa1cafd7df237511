"""`proofpatch evidence`: check who signed a bundle, or run its verification again."""

from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from app.cli.options import AllowSetup, Config, Json, Repo
from app.local.exits import DONE, NOT_VERIFIED, CommandError, Result
from app.local.terminal import print_evidence, say

if TYPE_CHECKING:
    from app.policy import Policy
    from verifier.evidence.document import Evidence
    from verifier.evidence.signing import Attestation

Bundle = Annotated[Path, typer.Argument(metavar="BUNDLE", help="A downloaded evidence bundle.")]
_KEY_HELP = "The server's public key, in PEM, from a source that you trust."


def commands() -> typer.Typer:
    group = typer.Typer(help="Check or replay a signed evidence bundle.")
    group.command()(check)
    group.command()(replay)
    return group


def check(
    bundle: Bundle,
    key: Annotated[Path, typer.Option(metavar="FILE", help=_KEY_HELP)],
    as_json: Json = False,
) -> Result:
    """Check a bundle's signature, offline, and show its evidence."""
    evidence = _open(bundle, key).evidence
    if not as_json:
        print("The signature is good.\n")
        print_evidence(evidence)
    return Result({"outcome": "authentic", "evidence": evidence.model_dump(mode="json")})


def replay(
    bundle: Bundle,
    repo: Repo = Path(),
    key: Annotated[Path | None, typer.Option(metavar="FILE", help=_KEY_HELP)] = None,
    config: Config = None,
    allow_setup: AllowSetup = False,
    as_json: Json = False,
) -> Result:
    """Verify a bundle's patch again, and compare the tree and the verdict."""
    from app.local.judging import judge
    from app.local.repository import open_repository
    from verifier.verdict.opinion import after_dispute

    recorded, patch = _open(bundle, key)
    if recorded.too_large and not patch:
        raise CommandError("The patch was refused for its size, so the bundle does not hold it.")
    if key is None:
        say("Without --key, the signature is not checked and the bundle's policy is not used.")
    repository = open_repository(repo)
    base = repository.commit(recorded.base_commit)
    tree = repository.checkpoint.apply(base, patch)
    # A policy names commands to run with network, so the bundle's counts only if it is signed.
    policy = _policy_of(recorded) if key and not config else repository.policy(config, base)
    # The bundle does not say who wrote the patch, but only a guard's refusal depends on that.
    ours = any(finding.guard == "protected" for finding in recorded.guards)
    opinion = recorded.independent
    # With no base commit in the seal, its tests are run on the base again too.
    sealed = opinion.sealed.model_copy(update={"base_commit": ""}) if opinion else None
    evidence, _ = judge(
        repository, base, tree, policy, allow_setup=allow_setup, ours=ours, sealed=sealed
    )
    if opinion:
        seen = [test.id for test in opinion.tests if test.seen]
        evidence = after_dispute(evidence, seen, opinion.answer)
    differences = [
        f"The {name} is {now}; the bundle says {then}."
        for name, now, then in (
            ("tree", evidence.tree, recorded.tree),
            ("verdict", evidence.verdict, recorded.verdict),
        )
        if now != then
    ]
    if not as_json:
        print_evidence(evidence)
        print()
        say("\n".join(differences) or f"Reproduced: the same tree, and {evidence.verdict} again.")
        if (now := _status(evidence)) != (then := _status(recorded)):
            say(f"The second opinion is {now}; the bundle says {then}.")
    data = {
        "outcome": "differs" if differences else "reproduced",
        "differences": differences,
        "same_opinion": _status(evidence) == _status(recorded),
        "signature_checked": key is not None,
        "recorded": recorded.model_dump(mode="json"),
        "evidence": evidence.model_dump(mode="json"),
    }
    return Result(data, NOT_VERIFIED if differences else DONE)


def _status(evidence: "Evidence") -> str | None:
    return evidence.independent.status if evidence.independent else None


def _policy_of(evidence: "Evidence") -> "Policy":
    from app.policy import Policy

    try:
        return Policy.model_validate(evidence.policy)
    except ValueError as error:
        raise CommandError("This version cannot read the bundle's policy. Use --config.") from error


def _open(bundle: Path, key: Path | None) -> "Attestation":
    from app.local.input_files import read_input
    from verifier.evidence import signing

    data = read_input(bundle, "bundle")
    try:
        if key is None:
            return signing.read_unchecked(data)
        return signing.check(data, signing.load_public_key(read_input(key, "key")))
    except signing.SigningError as error:
        raise CommandError(str(error)) from error
