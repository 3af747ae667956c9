import shlex

import pytest
from typer.testing import CliRunner

from cgi_rig.cli import app


@pytest.fixture
def cli(tmp_path, monkeypatch):
    """Run a command line in an empty folder that holds a simulated rig's file."""
    monkeypatch.chdir(tmp_path)
    (tmp_path / "rig.toml").write_text(
        '[projector]\nkind = "simulated"\n[detector]\nkind = "simulated"\n'
        '[simulator]\nscene = "letter"\n'
    )

    def run(line, *paths, code=0):
        arguments = shlex.split(line) + [str(path) for path in paths]
        result = CliRunner().invoke(app, arguments, catch_exceptions=False)
        assert result.exit_code == code, result.output
        return result

    return run
