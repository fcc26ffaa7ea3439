"""Runs every example in the docs, in order, at a small budget.

`sh` blocks are commands, `python` blocks share one namespace for each page, and `yaml` blocks must pass `check`.
A comment on the line above changes that: `<!-- file: NAME -->` saves the block, and `<!-- manual: REASON -->`
skips it.
"""

import json
import re
import runpy
import shlex
import sys
from pathlib import Path

import pytest
import yaml

import gambol
from gambol.config.algorithms import ALGORITHMS
from gambol.config.layers import setting_layer
from gambol.config.resolve import Request
from gambol.training import session

from support.campaign import prepare
from support.godot import needs_godot, run_godot
from support.players import free_port
from support.runs import TESTS, flags

ROOT = TESTS.parent
PAGES = [ROOT / "README.md", *sorted((ROOT / "docs").glob("*.md"))]
GODOT_PAGE = ROOT / "docs" / "godot.md"
RUNNABLE = [page for page in PAGES if "```" in page.read_text("utf-8") and page != GODOT_PAGE]
# The scene that the page has its reader make in the editor.
LEVEL = """[gd_scene format=3]
[ext_resource type="Script" path="res://agent.gd" id="1"]
[node name="Level" type="Node2D"]
[node name="Player" type="Sprite2D" parent="."]
position = Vector2(300, 300)
[node name="Enemy" type="Sprite2D" parent="."]
[node name="Agent" type="Node" parent="Enemy"]
script = ExtResource("1")
"""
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


@pytest.mark.parametrize("page", RUNNABLE, ids=lambda page: page.name)
def test_the_examples_run(page, cli, small_budget, monkeypatch):
    run_examples(page, cli, monkeypatch)


@needs_godot
def test_the_godot_enemy_trains_and_its_brain_plays(cli, small_budget, monkeypatch):
    Path("MyGame").mkdir()
    Path("MyGame/project.godot").write_text('config_version=5\n[application]\nrun/main_scene="res://level.tscn"\n')
    Path("MyGame/level.tscn").write_text(LEVEL)
    run_examples(GODOT_PAGE, cli, monkeypatch)

    Path("MyGame/level.tscn").write_text(LEVEL + 'brain_path = "res://brains/Agent.gd"\n')
    with Path("MyGame/agent.gd").open("a") as script:
        script.write("\tif distance < 30.0:\n\t\tprint('Caught.')\n\t\tget_tree().quit()\n")
    assert "Caught." in run_godot("--path", "MyGame", "--fixed-fps", 60, "--quit-after", 1000)


def run_examples(page, cli, monkeypatch):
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
    for file, anchor in re.findall(r'(?:\]\(|src=")(?!http)([^)#"]*)#?([^)"]*)[)"]', page.read_text("utf-8")):
        headings = re.findall(r"(?m)^#+ (.*)", (page.parent / file if file else page).read_text("utf-8", "replace"))
        assert anchor in ["", *(re.sub(r"[^\w -]", "", each).lower().replace(" ", "-") for each in headings)]


def test_no_sb3_script_grows_in_moving_over():
    page = (ROOT / "docs" / "coming-from-sb3.md").read_text("utf-8").partition("## Trained models")[0]
    lengths = [len(code.splitlines()) for marker, _, _, code in BLOCK.findall(page) if not marker]
    assert len(lengths) == 10 and all(ours <= theirs for theirs, ours in zip(lengths[::2], lengths[1::2], strict=True))


def documented_defaults(algo):
    """As a reader of the page would take them."""
    defaults, applies = {}, True
    for line in (ROOT / "docs" / "settings.md").read_text("utf-8").splitlines():
        if line.startswith("#"):
            applies = not line.startswith("### ") or algo in line[4:].split(", ")
        elif applies and line.startswith("| `"):
            key, cell, meaning = line[2:].split(" | ", 2)
            usual, *others = re.findall(r"`(.*?)`(?: for ([^;]*))?", cell) or [("null", "")]
            limit = re.search(r"(Only|Not) for ([a-z0-9, ]+)\. \|$", meaning)
            if not limit or (algo in limit[2].split(", ")) == (limit[1] == "Only"):
                value = next((value for value, algos in others if algo in algos.split(", ")), usual[0])
                defaults[key.strip("`")] = value
    return defaults


def flat(settings, prefix=""):
    for key, value in settings.items():
        yield from flat(value, f"{prefix}{key}.") if isinstance(value, dict) and value else [(prefix + key, value)]


@pytest.mark.parametrize("algo", [name for name in ALGORITHMS.built_in if name != "auto"])
def test_each_default_in_the_reference_is_what_a_run_gets(algo, cli):
    given = {"algo": algo, "env.id": "CartPole-v1" if "dqn" in algo else "arena/Ball", "seed": 1}
    if algo == "bc":
        prepare()
        given["learner.demo_path"] = "shown.npz"
    Path("c.yaml").write_text("{}")
    cli("train", "c.yaml", "--stop-at", 0, *flags(given))
    stored = flat(yaml.safe_load(Path("results/ppo/configuration.yaml").read_text()))
    actual = {key: json.dumps(value).strip('"') for key, value in stored if key not in given}
    documented = documented_defaults(algo)
    shared = actual.keys() & documented.keys()
    assert {"learner.learning_rate", "network.hidden", "steps"} <= shared
    assert {key: documented[key] for key in shared} == {key: actual[key] for key in shared}


def test_every_metric_that_the_source_names_is_explained():
    source = "".join(file.read_text("utf-8") for file in (ROOT / "src").rglob("*.py"))
    names = set(re.findall(r'"((?:Environment|Evaluation|Health|Losses|Policy|Self-play|Speed)/[\w -]+)"', source))
    page = (ROOT / "docs" / "metrics.md").read_text("utf-8")
    assert len(names) > 30 and not {name for name in names if f"`{name}`" not in page}


def test_every_public_name_is_in_the_api_reference():
    listed = re.findall(r"(?m)^::: gambol\.(\w+)", (ROOT / "docs" / "api.md").read_text("utf-8"))
    assert set(listed) == {*gambol.__all__, "arenas", "extend", "unity"} - {"__version__"}


def test_the_settings_reference_is_up_to_date():
    reference = runpy.run_path(str(ROOT / "docs" / "make_reference.py"))
    assert reference["PAGE"].read_text("utf-8") == reference["updated_page"](), "run docs/make_reference.py"
