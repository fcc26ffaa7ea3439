"""An archive's training settings, as an entry of an RL Zoo file would state them."""

from typing import Any, NamedTuple

import numpy as np

from gambol.config.zoo.policy import OPTIMIZERS
from gambol.importers.sb3.archive import Archive
from gambol.importers.sb3.pickles import Inert, Pickle, array_of, fields_of, number_of
from gambol.importers.sb3.zoo_folder import ZooFolder

_NUMBERS = (
    *("use_sde", "sde_sample_freq", "use_sde_at_warmup", "gamma", "batch_size", "n_envs", "n_steps", "max_grad_norm"),
    *("n_epochs", "gae_lambda", "ent_coef", "vf_coef", "target_kl", "normalize_advantage"),
    *("cg_max_steps", "cg_damping", "line_search_shrinking_factor", "line_search_max_iter", "n_critic_updates"),
    *("sub_sampling_factor", "n_delta", "n_top", "n_eval_episodes", "alive_bonus_offset"),
    *("buffer_size", "tau", "target_entropy", "top_quantiles_to_drop_per_net", "target_update_interval"),
    *("policy_delay", "target_policy_noise", "target_noise_clip"),
)
_SCHEDULES = {  # By its name in an archive: the Zoo's name, and ours.
    "learning_rate": ("learning_rate", "learning_rate"),
    "clip_range": ("clip_range", "clip_range"),
    "clip_range_vf": ("clip_range_vf", "value_clip_range"),
    "delta_std_schedule": ("delta_std", "noise_std"),
}
_OPTIONS = ("log_std_init", "use_expln", "full_std", "clip_mean", "squash_output", "ortho_init")
_NOISES = {"NormalActionNoise": "normal", "OrnsteinUhlenbeckActionNoise": "ornstein-uhlenbeck"}
_SMALLEST_END = {"noise_std": 1e-8}


class Hyperparameters(NamedTuple):
    """Attributes:
    entry: in the Zoo's words.
    learner: the settings that have no such words, in ours.
    unread: what could not be carried, and what stands in for it.
    """

    entry: dict[str, Any]
    learner: dict[str, Any]
    unread: list[str]


def read_hyperparameters(archive: Archive, zoo: ZooFolder | None) -> Hyperparameters:
    numbers = {key: archive.number(key) for key in _NUMBERS}
    found = Hyperparameters({key: each for key, each in numbers.items() if each is not None}, {}, [])
    entry, algo = found.entry, archive.algo
    if isinstance(archive.data.get("ent_coef"), str):
        entry["ent_coef"] = archive.data["ent_coef"]
    else:  # A fixed temperature has no target.
        entry.pop("target_entropy", None)
    if algo == "ddpg" or not entry.get("target_noise_clip") or not entry.get("target_policy_noise"):
        entry.pop("target_noise_clip", None)
        entry.pop("target_policy_noise", None)
        found.learner.update({"target_noise": 0.0} if algo == "td3" else {})
    if algo in ("dqn", "qrdqn"):  # It goes on exploring as much as it last did.
        final = archive.number("exploration_final_eps") or 0.0
        entry |= {"exploration_initial_eps": max(archive.number("exploration_rate") or 0, final)}
        entry |= {"exploration_final_eps": final}
    if algo == "ars":
        entry["policy"] = "LinearPolicy" if "Linear" in archive.policy_class else "MlpPolicy"
    entry["policy_kwargs"] = {key: archive.options[key] for key in _OPTIONS if key in archive.options}
    _schedules(archive, zoo, found)
    _optimizer(archive, found)
    if archive.has_replay:
        _timing(archive, found)
        _noise(archive, found)
        _hindsight(archive, found)
    return found


def _schedules(archive: Archive, zoo: ZooFolder | None, found: Hyperparameters) -> None:
    for key, (in_zoo, ours) in _SCHEDULES.items():
        if archive.data.get(key) is None:
            continue
        number, pickled = archive.number(key), archive.pickled(key)
        ends = (number, number) if number is not None else pickled and _ends_of(pickled)
        ends = ends or _ends_in_zoo(zoo.hyperparameters.get(in_zoo) if zoo else None)
        if ends and (ends[0] == ends[1] or ours != "value_clip_range"):
            found.learner[ours] = ends[0]
            if ends[0] != ends[1]:
                found.learner[f"{ours}_end"] = max(ends[1], _SMALLEST_END.get(ours, 0.0))
        elif key == "learning_rate" and (rate := _last_rate(archive)):
            found.learner[ours] = rate
            found.unread.append(f"the schedule of learning_rate (it stays at its last value, {rate:.3g})")
        else:
            found.unread.append(f"the schedule of {in_zoo} (set learner.{ours})")


def _ends_of(pickled: Pickle) -> tuple[float, float] | None:
    """A schedule's first and last values, if it is one of SB3's, the Zoo's, or that in SB3's documentation."""
    schedule = pickled.value
    if isinstance(schedule, Inert) and schedule.short_name == "FloatSchedule":
        schedule = fields_of(schedule).get("value_schedule")
    kind = schedule.short_name if isinstance(schedule, Inert) else ""
    if kind == "LinearSchedule" and number_of(fields_of(schedule).get("end_fraction")) == 1:
        return number_of(fields_of(schedule).get("start")), number_of(fields_of(schedule).get("end"))
    # A function's code is never run, so it is known by its name and by the one number that it holds.
    numbers = {each for each in pickled.literals if isinstance(each, float)}
    names = {kind, *(each.partition(".<locals>")[0] for each in pickled.literals if isinstance(each, str))}
    if len(numbers) != 1:
        return None
    (number,) = numbers
    if names & {"SimpleLinearSchedule", "linear_schedule"}:
        return number, 0.0
    return (number, number) if names & {"ConstantSchedule", "constant_fn"} else None


def _ends_in_zoo(value: Any) -> tuple[float, float] | None:
    try:
        return (float(value[4:]), 0.0) if str(value).startswith("lin_") else (float(value), float(value))
    except (TypeError, ValueError, OverflowError):
        return None


def _last_rate(archive: Archive) -> float | None:
    match archive.load("policy.optimizer.pth") or archive.load("actor.optimizer.pth"):
        case {"param_groups": [{"lr": float() as rate}, *_]}:
            return rate
    return None


def _optimizer(archive: Archive, found: Hyperparameters) -> None:
    kind = str(archive.options.get("optimizer_class", "")).rpartition(".")[2]
    if kind and kind not in OPTIMIZERS:
        found.unread.append(f"the optimiser {kind} (set learner.optimizer)")
        return
    options = found.entry["policy_kwargs"]
    if kind:
        options["optimizer_class"] = kind
    elif archive.algo == "a2c":
        found.entry["use_rms_prop"] = False
    if isinstance(arguments := archive.options.get("optimizer_kwargs"), dict):
        options["optimizer_kwargs"] = {key: arguments[key] for key in ("eps", "betas") if key in arguments}
        if arguments.get("weight_decay"):
            options["optimizer_kwargs"]["weight_decay"] = arguments["weight_decay"]
        usual = {"alpha": 0.99}  # A2C states it.
        for key in sorted(arguments.keys() - {"eps", "betas", "weight_decay"}):
            if arguments[key] and arguments[key] != usual.get(key):
                found.unread.append(f"the optimiser's {key}")


def _timing(archive: Archive, found: Hyperparameters) -> None:
    updates = archive.number("gradient_steps")
    match archive.value("train_freq"):
        case Inert(arguments=(int() as count, Inert(arguments=(str() as unit,)))):
            pass
        case Inert(arguments=(int() as count, Inert(short_name="getattr", arguments=(_, str() as name)))):
            unit = name.lower()  # Early releases of Python 3.11 pickle an enum by its name.
        case int() as count if count > 0:  # Before SB3 1.0.
            unit = "step"
        case _:
            count, unit = int(archive.number("n_episodes_rollout") == 1), "episode"  # No other count is carried.
    if updates and (unit == "step" or (count, updates) == (1, -1)):
        found.entry.update(train_freq=[count, unit], gradient_steps=updates)
    else:
        found.unread.append("train_freq and gradient_steps (set learner.train_every and steps_per_update)")


def _noise(archive: Archive, found: Hyperparameters) -> None:
    noise = archive.value("action_noise")
    if isinstance(noise, Inert) and noise.short_name == "VectorizedActionNoise":
        noise = fields_of(noise).get("_base_noise")
    if not isinstance(noise, Inert):
        return
    spreads = np.unique(array_of(fields_of(noise).get("_sigma")) if noise.short_name in _NOISES else [])
    if len(spreads) == 1 and spreads[0] > 0:
        found.entry.update(noise_type=_NOISES[noise.short_name], noise_std=float(spreads[0]))
    else:
        found.unread.append("action_noise (set learner.action_noise)")


def _hindsight(archive: Archive, found: Hyperparameters) -> None:
    kind = archive.value("replay_buffer_class")
    name = kind.short_name if isinstance(kind, Inert) else "ReplayBuffer"
    if name != "HerReplayBuffer":
        if name not in ("ReplayBuffer", "DictReplayBuffer", "NStepReplayBuffer"):
            found.unread.append(f"the replay buffer {name}")
        return
    given = archive.keywords("replay_buffer_kwargs")
    options: dict[str, Any] = {key: given[key] for key in ("n_sampled_goal", "online_sampling") if key in given}
    if strategy := given.get("goal_selection_strategy"):
        options["goal_selection_strategy"] = str(strategy).rpartition(".")[2].lower()
    found.entry.update(replay_buffer_class=name, replay_buffer_kwargs=options)
