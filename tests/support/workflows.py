"""Small GitHub workflows, written as data."""

import yaml


def workflow(*steps, name="test", file="ci.yml", **keys):
    """One job. A step that is a string is a script."""
    steps = [{"run": step} if isinstance(step, str) else step for step in steps]
    job = {"runs-on": "ubuntu-latest", **keys, "steps": steps}
    text = yaml.safe_dump({"on": "push", "jobs": {name: job}}, sort_keys=False)
    return {f".github/workflows/{file}": text}


def sets_up(tool, version):
    return {"uses": f"actions/setup-{tool}@v5", "with": {f"{tool}-version": version}}


def matrix(**axes):
    return {"strategy": {"matrix": axes}}
