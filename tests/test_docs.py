"""Runs every example in the docs, in order, at a small budget.

`sh` blocks are commands, `python` blocks share one namespace for each page, and `yaml` blocks must pass `check`.
A comment on the line above changes that: `<!-- file: NAME -->` saves the block, and `<!-- manual: REASON -->`
skips it.
"""

import re
import runpy
import shlex
import sys
from pathlib import Path

import pytest

from gambol.config.layers import setting_layer
from gambol.config.resolve import Request
from gambol.training import session

from support.players import free_port
from support.runs import TESTS

ROOT = TESTS.parent
PAGES = [ROOT / "README.md", *sorted((ROOT / "docs").glob("*.md"))]
BLOCK = re.compile(r"(?:<!-- (file|manual): ([^\n]+) -->\n)?```(\w*)\n(.*?)```", re.DOTALL)


@pytest.fixture
def small_budget(monkeypatch):
    class Brief(Request):
        @property
        def layers(self):
            return [*super().layers, setting_layer("steps", 4200, "the docs test"), *ports]

    def run_briefly(request, options):
        return full(Brief(request.file, request.overrides), options)

    # Pages run side by side, and only one of them can have the default ports.
    ports = [setting_layer("unity.base_port", free_port(2), "the docs test")]
    full = session.run_training
    monkeypatch.setattr("gambol.api.run_training", run_briefly)
    monkeypatch.setattr(session, "run_training", run_briefly)


@pytest.mark.parametrize(
    "page", [page for page in PAGES if "```" in page.read_text("utf-8")], ids=lambda page: page.name
)
def test_the_examples_run(page, cli, small_budget, monkeypatch):
    namespace = {}
    for marker, name, language, code in BLOCK.findall(page.read_text("utf-8")):
        if marker == "manual" or language == "text":
            continue
        path = Path(name if marker else f"example.{language}")
        path.write_text(re.sub(r"total_timesteps=[\d_]+", "total_timesteps=500", code), "utf-8")
        monkeypatch.delitem(sys.modules, path.stem, raising=False)  # Another page may have a file of this name.
        if language == "yaml":
            cli("check", path)
        elif language == "sh":
            for line in code.splitlines():
                program, *arguments = shlex.split(line)  # cmd.exe has no comments.
                assert program == "gambol", "mark the block as manual, with a reason"
                cli(*arguments)
        elif not marker:
            assert language == "python", "every block names its language"
            namespace = runpy.run_path(str(path), namespace, "__main__")


@pytest.mark.parametrize("page", [*PAGES, ROOT / "CONTRIBUTING.md"], ids=lambda page: page.name)
def test_links_lead_somewhere(page):
    for file, anchor in re.findall(r"\]\((?!http)([^)#]*)#?([^)]*)\)", page.read_text("utf-8")):
        headings = re.findall(r"(?m)^#+ (.*)", (page.parent / file if file else page).read_text("utf-8", "replace"))
        assert anchor in ["", *(re.sub(r"[^\w -]", "", each).lower().replace(" ", "-") for each in headings)]


def test_no_sb3_script_grows_in_moving_over():
    page = (ROOT / "docs" / "coming-from-sb3.md").read_text("utf-8").partition("## Trained models")[0]
    lengths = [len(code.splitlines()) for marker, _, _, code in BLOCK.findall(page) if not marker]
    assert len(lengths) == 10 and all(ours <= theirs for theirs, ours in zip(lengths[::2], lengths[1::2], strict=True))


def test_the_settings_reference_is_up_to_date():
    reference = runpy.run_path(str(ROOT / "docs" / "make_reference.py"))
    assert reference["PAGE"].read_text("utf-8") == reference["updated_page"](), "run docs/make_reference.py"
