import re
import tomllib

import pytest
import typer
import yaml

from app.cli.main import build
from app.settings import PREFIX, Settings
from tests.support.manual import DOCS, ROOT, keep_table_in_step

PAGES = [ROOT / "README.md", ROOT / "CONTRIBUTING.md", *sorted(DOCS.glob("*.md"))]


def setting_row(name, field):
    unset = field.default_factory or field.default in (None, ())
    default = "" if unset else f"`{str(field.default).lower()}`"
    return f"| `{PREFIX}{name.upper()}` | {default} | {field.description} |\n"


def command_rows(command, name):
    if subcommands := getattr(command, "commands", None):
        for word, subcommand in subcommands.items():
            yield from command_rows(subcommand, f"{name} {word}".strip())
        return
    yield f"| **`{name}`** | | {' '.join(command.help.split())} |\n"
    for parameter in command.params:
        usage, meaning = parameter.get_help_record(typer.Context(command))
        usage = re.sub("[<>]", "", usage.removesuffix(" <str>")).replace("|", r"\|")
        yield f"| | `{usage}` | {' '.join(meaning.split())} |\n"


def test_the_table_of_settings():
    rows = (setting_row(name, field) for name, field in Settings.model_fields.items())
    header = "| Variable | Default | Meaning |\n|---|---|---|\n"
    keep_table_in_step(DOCS / "settings.md", header, rows)


def test_the_table_of_commands():
    rows = command_rows(typer.main.get_command(build()), "")
    keep_table_in_step(DOCS / "cli.md", "| Command | Takes | Meaning |\n|---|---|---|\n", rows)


@pytest.mark.parametrize(
    "page", [*PAGES, ROOT / "fly.toml", ROOT / "Dockerfile"], ids=lambda p: p.name
)
def test_every_setting_that_is_named_exists(page):
    named = set(re.findall(rf"{PREFIX}([A-Z_]+[A-Z])\b", page.read_text()))
    assert named <= {name.upper() for name in Settings.model_fields}


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_links_lead_somewhere(page):
    for target, anchor in re.findall(
        r"\]\((?!https?:)([\w./-]*)(?:#([\w-]+))?\)", page.read_text()
    ):
        linked = page.parent / target if target else page
        assert linked.exists(), target
        if anchor:
            headings = re.findall(r"(?m)^#+ (.*)", linked.read_text().lower())
            assert anchor in [re.sub(r"[^\w -]", "", each).replace(" ", "-") for each in headings]


@pytest.mark.parametrize("page", ["CONTRIBUTING.md", "docs/architecture.md"])
def test_every_file_that_is_named_exists(page):
    packages = "app|agent|verifier|sandbox|templates|tests|benchmarks|docs"
    named = re.findall(rf"`((?:{packages})/[\w./]+)`", (ROOT / page).read_text())
    assert named and [path for path in named if not (ROOT / path).exists()] == []


def test_the_readme_lists_every_page():
    readme = (ROOT / "README.md").read_text()
    assert [page.name for page in DOCS.glob("*.md") if f"(docs/{page.name})" not in readme] == []


def test_a_deploy_gives_runs_time_to_drain():
    drain = Settings.model_fields["drain_seconds"].default
    fly = tomllib.loads((ROOT / "fly.toml").read_text())
    compose = yaml.safe_load((ROOT / "compose.yaml").read_text())["services"]["proofpatch"]
    assert (fly["kill_signal"], fly["http_service"]["auto_stop_machines"]) == ("SIGTERM", "off")
    assert min(fly["kill_timeout"], int(compose["stop_grace_period"].removesuffix("s"))) > 2 * drain
