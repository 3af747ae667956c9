"""The manual's examples, run as a reader would run them."""

import re
import shlex
from pathlib import Path

import pytest
from typer.testing import CliRunner

from cgi_rig.cli import app

ROOT = Path(__file__).parents[1]
BLOCK = re.compile(r"^```(\w+)\n(.*?)^```", re.DOTALL | re.MULTILINE)
FILE = re.compile(r"# (\w+\.\w+)\n")  # a block that begins so is part of that file
PAGES = {page.name: page for page in [ROOT / "README.md", *ROOT.glob("docs/*.md")]}


def blocks(page, *languages):
    found = BLOCK.findall(PAGES[page].read_text(encoding="utf-8"))
    return [(language, text) for language, text in found if language in languages]


@pytest.mark.parametrize(
    "page", sorted(page for page in PAGES if blocks(page, "console", "python"))
)
def test_examples_run(page, tmp_path, monkeypatch, forgetting_modules):
    monkeypatch.chdir(tmp_path)
    Path("rig.toml").write_text(blocks("README.md", "toml")[0][1])
    Path("plan.toml").write_text(blocks("sweeps.md", "toml")[0][1])
    names = {}
    for _, text in blocks(page, "python", "toml"):
        if file := FILE.match(text):
            with Path(file[1]).open("a", encoding="utf-8") as written:
                written.write(text)
    for language, text in blocks(page, "console", "python"):
        if language == "python" and not FILE.match(text):
            exec(text, names)
        for line in re.findall(r"^\$ cgi-rig (.*)", text, re.MULTILINE):
            result = CliRunner().invoke(app, shlex.split(line), catch_exceptions=False)
            assert result.exit_code == 0, result.output


@pytest.mark.parametrize("page", sorted(PAGES))
def test_links_lead_somewhere(page):
    links = re.findall(r"\]\(([^)#]+)", PAGES[page].read_text(encoding="utf-8"))
    assert [link for link in links if not (PAGES[page].parent / link).exists()] == []
