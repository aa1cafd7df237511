import pytest

from agent.policy import ToolsPolicy
from agent.tools.base import ToolError
from app.network_tools.tools import outside_tools
from tests.support.repos import commit_files


@pytest.fixture
def read(checkpoint, tmp_path):
    commit = commit_files(checkpoint, {"src/api.py": "one\ntwo\n", ".env": "A=1\n", "logo": b"\0"})

    def open_repository(name):
        assert name in ("acme/lib", "acme/gone")
        return checkpoint, commit if name == "acme/lib" else checkpoint.fetch(tmp_path / "no", "x")

    [tool] = outside_tools(ToolsPolicy(repositories=["acme/lib", "acme/gone"]), open_repository)
    return lambda repository="acme/lib", **more: tool.run({"repository": repository, **more})


def test_a_listed_repository_can_be_browsed(read):
    assert read("Acme/Lib", path="src/") == "api.py"
    assert read(path="./src/api.py", start=2) == "2\ttwo"


@pytest.mark.parametrize(
    ("arguments", "problem"),
    [
        ({"repository": "acme/other"}, "not listed"),
        ({"repository": "acme/gone"}, "Could not read acme/gone"),
        ({"path": "src/../.env"}, "secret file"),
        ({"path": "logo"}, "binary file"),
        ({"path": "nothing"}, "There is no nothing"),
    ],
)
def test_refusals_name_their_cause(read, arguments, problem):
    with pytest.raises(ToolError, match=problem):
        read(**arguments)
