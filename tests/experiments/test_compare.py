import json
import os
import shutil
import subprocess
from html.parser import HTMLParser
from pathlib import Path

import pytest
from PIL import Image
from stable_baselines3 import PPO
from torch.utils.tensorboard import SummaryWriter

from gambol.experiments.histories import read_history
from gambol.storage.record import update_record

HOSTILE = "<img src=x onerror=alert(1)>[red]$x^$&"


def write_run(name, level, rate=0.1, task="Task", **record):
    (path := Path("results", name)).mkdir(parents=True)
    rows = (
        {"behavior": task, "step": step, "seconds": step / 10, "Environment/Cumulative Reward": level * step / 100}
        for step in range(10, 101, 10)
    )
    (path / "metrics.jsonl").write_text("".join(json.dumps(row) + "\n" for row in rows) + '{"behavior": "cut sh')
    update_record(path, **{"status": "finished", "config": {"seed": level, "learner": {"rate": rate}}} | record)


def compared(cli, *arguments):
    return json.loads(cli("compare", *arguments, "--json").out)


def test_seeds_are_grouped_by_their_settings_and_a_real_difference_is_found(cli):
    for seed in range(5):
        write_run(f"a{seed}", 100 + seed)
        write_run(f"b{seed}", 200 + seed, rate=0.2, tags=["new"])
    write_run("b5", 0, rate=0.2, status="diverged", error="It blew up.")
    result = compared(cli)
    first, second = result["groups"]
    assert [first["label"], second["label"]] == ["learner.rate=0.1", "learner.rate=0.2"]
    assert first["iqm"]["final"]["value"] == pytest.approx(0.95 * 102) and second["failed_share"] == 1 / 6
    assert second["against_first"]["final"]["verdict"] == "better"
    assert result["settings"] == {"learner.rate": ["0.1", "0.2"]}
    assert compared(cli, "--lower-is-better")["groups"][1]["against_first"]["final"]["verdict"] == "worse"
    assert [len(each["runs"]) for each in compared(cli, "--tag", "new")["groups"]] == [5]
    assert "b5 diverged: It blew up." in cli("compare").out
    assert "too few seeds to tell" in cli("compare", "results/a0", "results/a1", "results/b0", "results/b1").out


def test_the_logs_of_ml_agents_and_sb3_are_set_beside_ours(cli):
    write_run("ours", 30, task="CartPole-v1")
    with SummaryWriter("results/theirs/CartPole-v1") as writer:  # As ML-Agents writes them, with a resume.
        for step, reward in ((100, 1), (200, 99), (200, 7)):
            writer.add_scalar("Environment/Cumulative Reward", reward, step)
    Path("results/theirs/configuration.yaml").write_text("behaviors: {CartPole-v1: {trainer_type: ppo}}")
    model = PPO("MlpPolicy", "CartPole-v1", n_steps=64, n_epochs=1, tensorboard_log="results/sb3", seed=0).learn(128)
    scores = {each["label"]: each["scores"]["final"]["CartPole-v1"] for each in compared(cli)["groups"]}
    mean = sum(each["r"] for each in model.ep_info_buffer) / len(model.ep_info_buffer)
    assert scores == {"ours": [28.5], "SB3 PPO": [pytest.approx(mean)], "ML-Agents theirs": [7]}


class Page(HTMLParser):
    def __init__(self, text):
        super().__init__()
        self.tags, self.text = [], ""
        self.feed(text)

    def handle_starttag(self, tag, attributes):
        self.tags.append((tag, dict(attributes).get("class")))

    def handle_data(self, data):
        self.text += data


@pytest.fixture
def report(cli):
    for seed in range(3):
        write_run(f"a{seed}", seed, task=HOSTILE, tags=[HOSTILE])
        write_run(f"b{seed}", seed, rate=HOSTILE, task=HOSTILE, status="finished" if seed else "failed", error=HOSTILE)
    assert HOSTILE in cli("compare", "--out", "report.html").out
    return Path("report.html").resolve()


def check(page):
    assert page.tags.count(("g", "seed")) == 12 and HOSTILE in page.text  # Each run, against steps and against time.
    assert not {tag for tag, _ in page.tags} & {"img", "script", "link", "image"}


def test_the_report_stands_alone_and_keeps_names_as_text(report):
    check(Page(report.read_text("utf-8")))
    assert Image.open("report.png").width > 1000


@pytest.mark.skipif(not shutil.which("chromium"), reason="needs chromium on the PATH")
def test_a_browser_reads_the_report_the_same_way(report, tmp_path):
    flags = "--headless --disable-gpu --disable-quic --no-first-run --disable-background-networking"
    flags += " --disable-component-update --disable-sync --dump-dom"
    flags += " --no-sandbox" * (hasattr(os, "geteuid") and os.geteuid() == 0)
    command = ["chromium", *flags.split(), f"--user-data-dir={tmp_path / 'profile'}", report.as_uri()]
    check(Page(subprocess.run(command, capture_output=True, check=True, timeout=120).stdout.decode()))


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        (["nowhere"], "no folder"),
        (["--tag", "baes"], "Did you mean 'base'"),
        (["--metric", "Environment/Cumulative Rewards"], "Did you mean"),
        (["--out", "report.pdf"], ".html or a .png"),
    ],
)
def test_mistakes_are_named(arguments, message, cli):
    write_run("a", 1, tags=["base"])
    assert message in cli("compare", *arguments, code=2).err


def test_sweeps_of_one_name_stay_apart_and_each_task_keeps_its_units(cli):
    for sweep, task, level in (("a", "Near", 100), ("a", "Far", 1000), ("b", "Near", 200)):
        write_run(f"{sweep}/{task}", level, task=task, sweep="sweep", sweep_id=sweep)
    assert [len(each["runs"]) for each in compared(cli)["groups"]] == [2, 1]
    assert "950 [950, 950]" in cli("compare", "results/a").out


def test_runs_with_the_same_settings_are_pooled_only_if_their_names_differ_by_a_seed(cli):
    names = ["base-1", "base-2", "base_seed3", "new_reward-1", "new_reward-2", "v1", "v2", "a/seed-1", "b/seed-1"]
    for seed, name in enumerate(names):
        write_run(name, seed)
    write_run("try1", 50)
    write_run("try2", 50)  # The same seed again, so something else changed.
    sizes = {group["label"].split(" (")[0]: len(group["runs"]) for group in compared(cli)["groups"]}
    assert sizes == {"base": 3, "new_reward": 2, "v1": 1, "v2": 1, "seed-1": 1, "try1": 1, "try2": 1}
    assert len(compared(cli)["groups"]) == 8


def test_a_run_that_was_taken_over_keeps_its_earlier_history(cli):
    write_run("old", 100)  # At steps 10 to 100, its return is the step.
    with SummaryWriter("results/old/Task") as writer:
        writer.add_scalar("Environment/Cumulative Reward", -1000, 5)
        writer.add_scalar("Environment/Cumulative Reward", 7777, 10)  # Past the checkpoint that was taken over.
    (group,) = compared(cli)["groups"]
    assert group["scores"]["area"]["Task"] == [pytest.approx((5 * -1000 + 5 * 10 + 10 * sum(range(20, 101, 10))) / 100)]


@pytest.mark.parametrize("damaged", [False, True], ids=["cut short", "damaged"])
def test_a_broken_event_file_gives_its_beginning(damaged, caplog):
    with SummaryWriter("Task") as writer:
        for step in (1, 2, 3):
            writer.add_scalar("Loss", 0.5, step)
    (file,) = Path("Task").iterdir()
    data = file.read_bytes()
    # The last event ends with its value and a checksum, of four bytes each.
    file.write_bytes(data[:-8] + b"\1\1\1\1" + data[-4:] if damaged else data[:-6])
    assert read_history(Path("Task"), "Loss").curves["Task"].steps.tolist() == [1, 2]
    assert ("is damaged" in caplog.text) == damaged
