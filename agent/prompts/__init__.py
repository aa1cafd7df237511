"""Renders the prompts. Those of one role are in the folder of its name."""

import re
from functools import cache

from jinja2 import Environment, PackageLoader, StrictUndefined


def prompt(name: str, /, **values: object) -> str:
    return _environment().get_template(f"{name}.md.j2").render(values).strip()


@cache
def _environment() -> Environment:
    environment = Environment(
        loader=PackageLoader("agent", "prompts"),
        undefined=StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
        auto_reload=False,
    )
    environment.filters["untrusted"] = untrusted
    return environment


def untrusted(text: str, source: str) -> str:
    """Wrap text that others wrote in <untrusted> tags, which the text cannot close."""
    inert = re.sub(r"<(?=(?:\s*/)?\s*untrusted)", "&lt;", text, flags=re.IGNORECASE)
    return f'<untrusted source="{source}">\n{inert}\n</untrusted>'
