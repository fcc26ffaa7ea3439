"""Writing and reading the archives in tests/faults. Earlier releases import this too, to write theirs."""

import zipfile
from pathlib import Path
from unittest import mock

import numpy as np

import gambol
from gambol.experiments.jobs import carry_out
from gambol.storage.run_folder import find_checkpoint


def extract(archive, name):
    """One folder of `results`, and the files that lie beside that. Gives the folder."""
    with zipfile.ZipFile(archive) as opened:
        opened.extractall(members=[each for each in opened.namelist() if f"/{name}/" in each or "/" not in each])
    return Path("results", name)


def files_to_resume(run):
    latest = find_checkpoint(run)
    chunks = [latest.path.parent / f"replay/{each[:32]}.safetensors" for each in latest.manifest["chunks"]]
    return [*latest.path.iterdir(), *chunks, run / "configuration.yaml"]


def _outputs(policy, observations):
    _, mean, _, logits, _ = policy.outputs(observations)
    return np.concatenate([mean, logits], axis=1)


def write_expected(policy, file):
    """Some observations, and what the policy makes of them."""
    rng = np.random.default_rng(0)
    seen = [(rng.random((3, *each.shape)) * 4).astype(each.dtype) for each in policy.view.spec.sensors]
    np.savez(file, *seen, _outputs(policy, seen))


def assert_acts_as_expected(policy, file, atol):
    *observations, expected = np.load(file).values()
    np.testing.assert_allclose(_outputs(policy, observations), expected, atol=atol)


def _layouts(tree, path=()):
    if isinstance(tree, list):
        tree = dict(enumerate(tree))
    if not isinstance(tree, dict):
        return {}
    if any("bias" in str(key) and isinstance(value, np.ndarray) for key, value in tree.items()):
        return {path: [(name, values.shape) for name, values in tree.items()]}
    return {place: layout for key, each in tree.items() for place, layout in _layouts(each, (*path, key)).items()}


def weight_layouts(checkpoint):
    """For each table of a network's weights or moments, its names and shapes in order."""
    return _layouts({part: checkpoint.read(part) for part in ("policies", "training")})


def assert_same_layouts(migrated, written):
    shared = migrated.keys() & written.keys()
    assert shared and {place: migrated[place] for place in shared} == {place: written[place] for place in shared}


def write_expected_recording(recording):
    """Gives the file, beside the recording, that has its arrays."""
    file = f"{recording}.expected.npz"
    np.savez(file, **gambol.read_demonstrations(recording).arrays())
    return file


def assert_reads_as_expected(recording):
    np.testing.assert_equal(gambol.read_demonstrations(recording).arrays(), dict(np.load(f"{recording}.expected.npz")))


def files_of_study(study):
    files = [study / "tune.json", study / "study.db", study / "best.yaml"]
    for run in sorted(study.glob("*/*/seed-*")):
        files += [*files_to_resume(run), run / "metrics.jsonl", run / "run_logs/record.json"]
    return files


class _RunnerInThisProcess:
    """A worker would spend seconds on importing torch."""

    def __init__(self, capacity):
        self.capacity, self._jobs = capacity, []

    def start(self, job):
        self._jobs.append(job)

    def wait(self, seconds):
        job = self._jobs.pop(0)
        return [(job, carry_out(job, lambda: False))]

    def close(self):
        """There is nothing to release."""


def _trials(study):
    import optuna  # Most archives hold no study.

    trials = optuna.load_study(study_name="gambol", storage=f"sqlite:///{study.as_posix()}/study.db").trials
    return [(each.state.name, each.params, each.value) for each in trials]


def assert_takes_another_trial(study, cli, *arguments):
    """It keeps the runs that it had, and the new trial's differs from theirs only in what is searched."""
    before = _trials(study)
    metrics = {file: file.read_bytes() for file in study.rglob("metrics.jsonl")}
    with mock.patch("gambol.experiments.experiment_folder.LocalRunner", _RunnerInThisProcess):
        cli("tune", *arguments, "--resume", "--run-id", study.name, "--trials", len(before) + 1)
    *kept, (state, searched, _) = _trials(study)
    assert kept == before and state == "COMPLETE"
    assert metrics and all(file.read_bytes() == rows for file, rows in metrics.items())
    old, new = (_settings(study / f"trials/trial-{number}/seed-1") for number in (0, len(before)))
    assert {key for key in new if new[key] != old[key]} - {"run.id", "unity.base_port"} == searched.keys()


def _settings(run):
    from gambol.config.precedence import by_key  # Release 0.1.0 lacks it.
    from gambol.config.schema import Config

    return by_key(Config.model_validate(find_checkpoint(run).manifest["config"]).to_data())
