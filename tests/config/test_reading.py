import codecs
import json
from importlib.util import find_spec
from itertools import product
from pathlib import Path

import pytest
from hypothesis import given
from hypothesis import strategies as st

from gambol.config.yaml_reader import dump_yaml, parse_yaml, read_yaml
from gambol.core.errors import InputError

CLEAN = "env: CartPole-v1  # caf\xe9\nsteps: 5000000\nlearner:\n  learning_rate: 0.0003\n  buffer_size: 1000\n"


@pytest.fixture
def check(cli):
    def run(text, *flags, code=0):
        Path("c.yaml").write_bytes(text if isinstance(text, bytes) else text.encode())
        result = cli("check", "c.yaml", "--json", *flags, code=code)
        return result.err if code else json.loads(result.out)

    return run


@pytest.mark.parametrize(
    "saved",
    [
        CLEAN.encode("utf-8-sig"),
        CLEAN.encode("utf-16"),
        codecs.BOM_UTF16_BE + CLEAN.encode("utf-16-be"),
        CLEAN.encode("utf-16-le"),
        CLEAN.encode("cp1252"),
        CLEAN.replace("\n", "\r\n"),
        CLEAN.replace("\n  ", "\n\xa0\xa0"),
        CLEAN.replace("5000000", "5e6").replace("0.0003", "3e-4").replace("1000", "1_000"),
        CLEAN.replace("5000000", "'5.0e6'").replace("0.0003", '"3E-04"'),
        f"---\n{CLEAN}network:\nbehaviors:\n...\n",
    ],
)
def test_files_as_people_save_them_read_like_a_clean_one(check, saved):
    assert check(saved) == check(CLEAN)


@pytest.mark.parametrize(
    ("encoding", "name"),
    [
        *product(["cp1252", "utf-8", "utf-16-le", "utf-16-be"], ["xö", "café", "Größe", "“€5”"]),
        *product(["utf-8", "utf-8-sig", "utf-16", "utf-16-be", "utf-32"], ["学習率", "🚀", "a\xa0b", "±§→═" * 20]),
    ],
)
def test_a_short_file_keeps_its_characters_in_every_encoding(encoding, name):
    Path("c.yaml").write_bytes(f"id: {name}".encode(encoding))
    assert read_yaml(Path("c.yaml")).data == {"id": name}


def test_a_comment_in_another_code_page_is_skipped():
    Path("c.yaml").write_bytes("seed: 1  # 設定、テスト".encode("cp932"))
    assert read_yaml(Path("c.yaml")).data == {"seed": 1}


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        ("steps: 1\nlearner:\n  learning_rat: 1", ["c.yaml, line 3", "'learner.learning_rat'", "'learning_rate'?"]),
        ("learner:\n  gamma: 0.9", ["line 2", "'rewards.extrinsic.gamma'"]),
        ("behaviors:\n  A:\n    network: {hiden: [1]}", ["line 3", "behaviors.A.network.hiden", "'hidden'?"]),
        ("\nenv: CartPol-v1", ["c.yaml, line 2", "'CartPole-v1'?"]),
        ("env: arena/Bal", ["line 1", "'arena/Ball'?"]),
        ("env: {id: arena/Ball, kwargs: {gravty: 1}}", ["'gravity'?"]),
        ("algo: pppo", ["'ppo'?"]),
        ("rewards:\n  extrinsic: {gamma: 1.5}", ["line 2", "less than or equal to 1", "1.5"]),
        ("learner: {learning_rate: .nan}", ["finite"]),
        ("steps: 1.5", ["whole number"]),
        ("steps: 1,000", ["whole number", "'1,000'"]),
        ("steps: yes", ["must be a number"]),
        ("learner: {batch_size: 4096}", ["at most buffer_size (2048)"]),
        ("run: {id: ../up}", ["folder name"]),
        ("steps: 1\nseed: 2\nsteps: 3", ["line 3", "duplicate key 'steps'", "line 1"]),
        ("learner:\n\tepochs: 1", ["line 2", "spaces, not tabs"]),
        ("```yaml\nsteps: 1\n```", ["line 1", "Markdown"]),
        ("seed: 1\nsteps: 1\xa0# a note: here", ["line 2", "no-break space"]),
        ("steps: 1\n---\nsteps: 2", ["second document"]),
        ("env: !!python/object/apply:print [1]", ["tag", "not supported"]),
        ("a: &a [*a]", ["alias *a"]),
        ("", ["is empty"]),
        ("- 1", ["key: value"]),
        (b"\x89PNG\x00\x01", ["not a text file"]),
        (b"\x00\x01\x02", ["not a text file"]),
    ],
)
def test_mistakes_name_the_place_and_the_cure(check, text, expected):
    message = check(text, code=2)
    assert all(part in message for part in expected), message
    assert message.count("\n") == 1


def test_limits_hold_before_anything_is_expanded(check):
    bomb = "a0: &a0 [1, 1]\n" + "".join(f"a{n}: &a{n} [{f'*a{n - 1}, ' * 9}]\n" for n in range(1, 30))
    assert "50,000 values" in check(bomb, code=2)
    assert "32 levels" in check("[" * 40 + "]" * 40, code=2)
    assert "line 1" in check("[" * 200_000, code=2)
    assert "32 levels" in check("a0: &a0 []\n" + "".join(f"a{n}: &a{n} [*a{n - 1}]\n" for n in range(1, 99)), code=2)
    assert "1 MiB" in check("#" * 2**21, code=2)


def test_a_missing_file_points_to_its_neighbour():
    Path("ball.yaml.txt").touch()
    with pytest.raises(InputError, match=r"Did you mean ball\.yaml\.txt"):
        read_yaml(Path("ball.yaml"))


def test_anchors_and_merges():
    assert parse_yaml("a: &a {x: 1, y: 2}\nb: {<<: *a, y: 3}", "t").data["b"] == {"x": 1, "y": 3}


scalars = st.none() | st.booleans() | st.integers(-(2**63), 2**63) | st.floats(allow_nan=False)
texts = st.text(st.characters(exclude_categories=["Cs"])) | st.sampled_from(["1e5", "1_0", "null", "NO", "0x1", "09"])


@given(st.recursive(scalars | texts, lambda inner: st.lists(inner) | st.dictionaries(st.text("ab1"), inner)))
def test_what_is_written_reads_back_the_same(value):
    assert parse_yaml(dump_yaml({"key": value}), "t").data == {"key": value}


def test_flags_beat_the_file_and_reach_every_behavior(check):
    text = "steps: 1\nlearner: {epochs: 2}\nbehaviors:\n  A: {steps: 3}\n  B:\n    learner: {epochs: 4, batch_size: 8}"

    def settings(*flags):
        behaviors = check(text, *flags)["behaviors"]
        return [
            (each["steps"], each["learner"]["epochs"], each["learner"]["batch_size"]) for each in behaviors.values()
        ]

    assert settings() == [(3, 2, 64), (1, 4, 8)]
    assert settings("--steps", "1e3", "--set", "learner.epochs=5") == [(1000, 5, 64), (1000, 5, 8)]
    assert settings("--set", "behaviors.A.learner.epochs=9") == [(3, 9, 64), (1, 4, 8)]


def test_a_preset_applies_only_without_a_config_and_what_check_prints_is_a_config(cli, check):
    preset = cli("check", "--env", "CartPole-v1")
    assert "preset" in preset.err and check(preset.out)["learner"]["epochs"] == 8
    assert check("env: CartPole-v1")["learner"]["epochs"] == 10


@pytest.mark.parametrize(
    ("algo", "setting", "dropped"),
    [
        ("sac", "learner.tau=0.1", None),
        ("sac", "rewards.extrinsic.normalize=false", "network.bins, rewards.extrinsic.return_limit"),
        ("sac", "rewards.curiosity=true", "network.bins"),
        ("sac", "network.quantiles=5", "network.bins"),
        ("sac", "network.hidden=[]", "network.layer_norm, network.critic_form, learner.unit_weights"),
        ("sac", "learner.learn_temperature=false", "learner.target_entropy"),
        ("tqc", "network.quantiles=5", "learner.dropped_quantiles"),
        ("ppo", "learner.buffer_size=64", "learner.batch_size"),
        ("dqn", "network.memory=true", "learner.n_steps"),
    ],
)
def test_a_preset_gives_way_to_a_setting_that_rules_out_some_of_it(cli, algo, setting, dropped):
    said = cli("check", "--env", "Acrobot-v1" if algo == "dqn" else "Hopper-v5", "--algo", algo, "--set", setting).err
    assert f"Your settings rule out its {dropped}." in said if dropped else "rule out" not in said


@pytest.mark.parametrize("rate", ["1e-4", "'1e-4'"])
def test_a_lower_learning_rate_over_a_preset_still_falls(cli, rate):
    said = cli("check", "--env=Hopper-v5", "--algo=sac", f"--set=learner.learning_rate={rate}", "--json").out
    assert json.loads(said)["learner"]["learning_rate_end"] == pytest.approx(2e-5)


def test_every_preset_is_valid(cli):
    for algo, envs in json.loads(cli("list", "--json").out)["presets"].items():
        for env in (each for each in envs if "Panda" not in each or find_spec("panda_gym")):
            assert "Using the preset" in cli("check", "--env", env, "--algo", algo).err


@pytest.mark.parametrize(
    ("settings", "warning"),
    [
        (["network.normalize_limit=3"], "network.normalize_limit has no effect without network.normalize"),
        (["algo=sac", "learner.reward_steps_per_update=9"], "has no effect without a reward signal"),
        (["rewards.rnd.network.normalize_frozen=true"], "has no effect without rewards.rnd.network.normalize"),
        (["algo=bc", "learner={demo_path: a.demo, held_out: 0, patience: 2}"], "learner.patience has no effect"),
        (["env.id=arena/Ball", "env.seeding=every_episode"], "env.seeding has no effect on arena/Ball"),
        (["env.id=editor", "env.pictures=uint8"], "env.pictures has no effect"),
    ],
)
def test_an_idle_setting_that_stored_runs_may_hold_draws_a_warning(settings, warning, cli):
    Path("c.yaml").write_text("env: {id: Pendulum-v1}")
    assert warning in cli("check", "c.yaml", *(f"--set={each}" for each in settings)).err


def test_an_idle_setting_that_a_file_only_implies_draws_none(cli):
    Path("c.yaml").write_text(
        "behaviors: {A: {trainer_type: sac}, B: {reward_signals: {extrinsic: {}, curiosity: {}}}}"
    )
    assert "no effect" not in cli("check", "c.yaml").err
