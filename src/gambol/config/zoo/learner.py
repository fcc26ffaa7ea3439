"""SB3's algorithm arguments, as learner settings."""

from gambol.config.zoo.entry import FAMILIES, Entry
from gambol.config.zoo.literals import parse_section


def translate_learner(algo: str, entry: Entry, envs: int) -> None:
    """SB3 counts steps for each of `envs` environments, and we count them for all."""
    family = FAMILIES[algo]
    entry.schedule("learning_rate", "learner.learning_rate")
    if family == "ars":
        entry.copy(n_delta="learner.directions", n_top="learner.top_directions", n_eval_episodes="learner.episodes")
        entry.copy(alive_bonus_offset="learner.alive_bonus_offset")
        entry.schedule("delta_std", "learner.noise_std", end=1e-8)
        return
    entry.copy(gamma="rewards.extrinsic.gamma")
    if algo == "trpo":
        _trpo(entry, envs)
        return
    if family == "on_policy":
        _on_policy(algo, entry, envs)
        return
    steps_per_update, burst = _replay(entry, envs, default_freq=4 if family == "dqn" else 1)
    if family == "dqn":
        _dqn(entry, steps_per_update, burst)
    else:
        _actor_critic(algo, entry)


def _on_policy(algo: str, entry: Entry, envs: int) -> None:
    recurrent = "Lstm" in str(entry.section.get("policy").value)
    usual_steps = 2048 if algo == "ppo" else 5
    buffer = _rollout_size(entry, envs, 128 if recurrent else usual_steps)
    entry.copy(gae_lambda="learner.gae_lambda", ent_coef="learner.entropy_weight", vf_coef="learner.value_weight")
    entry.copy(max_grad_norm="learner.max_gradient_norm")
    normalized = entry.take("normalize_advantage", algo == "ppo").flag()
    entry.set("learner.normalize_advantages", "batch" if normalized else "none")
    if algo == "a2c":
        entry.copy(rms_prop_eps="learner.optimizer.epsilon")
        if not entry.take("use_rms_prop", True).flag():
            entry.set("learner.optimizer", {"name": "adam", "betas": [0.9, 0.999]})
        return
    _batch_size(entry, buffer, 128 if recurrent else 64)
    entry.copy(n_epochs="learner.epochs", target_kl="learner.target_kl", clip_range_vf="learner.value_clip_range")
    entry.schedule("clip_range", "learner.clip_range")


def _rollout_size(entry: Entry, envs: int, default_steps: int) -> int:
    steps = entry.take("n_steps", default_steps)
    buffer = steps.whole(1) * envs
    entry.out.put("learner.buffer_size", steps.like(buffer))
    return buffer


def _batch_size(entry: Entry, buffer: int, default: int) -> None:
    size = entry.take("batch_size", default)
    entry.out.put("learner.batch_size", size.like(min(size.whole(1), buffer)))


def _trpo(entry: Entry, envs: int) -> None:
    _batch_size(entry, _rollout_size(entry, envs, 2048), 128)
    entry.copy(gae_lambda="learner.gae_lambda", n_critic_updates="learner.epochs", target_kl="learner.max_kl")
    entry.copy(cg_max_steps="learner.conjugate_steps", cg_damping="learner.damping")
    entry.copy(line_search_max_iter="learner.backtracks", line_search_shrinking_factor="learner.backtrack_factor")
    entry.copy(sub_sampling_factor="learner.subsample")
    if not entry.take("normalize_advantage", True).flag():
        entry.set("learner.normalize_advantages", "none")


def _replay(entry: Entry, envs: int, default_freq: int) -> tuple[float, int]:
    """Returns the steps for each update, and the updates in a burst."""
    entry.copy(buffer_size="learner.buffer_size", batch_size="learner.batch_size", tau="learner.tau")
    entry.copy(learning_starts="learner.warmup_steps", n_steps="learner.n_steps")
    entry.take("optimize_memory_usage")  # Each observation is always stored once.
    _hindsight(entry)
    freq, updates = entry.take("train_freq", default_freq), entry.take("gradient_steps", 1)
    count, unit = freq.items if isinstance(freq.value, list) and len(freq.value) == 2 else (freq, freq.like("step"))
    if unit.choice("step", "episode") == "episode":
        if count.whole() != 1 or updates.whole() != -1:
            raise freq.fail("counts episodes, which is supported only as [1, episode] with gradient_steps: -1")
        entry.out.put("learner.train_every", unit)
        entry.set("learner.steps_per_update", 1.0)
        return 1.0, 1
    steps = count.whole(1) * envs
    burst = steps if updates.whole() == -1 else updates.whole(1)
    entry.out.put("learner.train_every", freq.like(steps))
    entry.out.put("learner.steps_per_update", updates.like(steps / burst))
    return steps / burst, burst


def _hindsight(entry: Entry) -> None:
    relabels = (
        entry.take("replay_buffer_class", "ReplayBuffer").choice("ReplayBuffer", "HerReplayBuffer") != "ReplayBuffer"
    )
    if relabels or "model_class" in entry:  # her.yml has its settings beside the others.
        entry.set("learner.hindsight", {})
        for section in (entry, entry.part(parse_section(entry.take("replay_buffer_kwargs")))):
            section.copy(goal_selection_strategy="learner.hindsight.strategy", n_sampled_goal="learner.hindsight.goals")
            section.copy(online_sampling="learner.hindsight.online")
            section.take("copy_info_dict")  # What compute_reward reads of it is always kept.
            section.take("max_episode_length")  # The replay needs no telling.


def _dqn(entry: Entry, steps_per_update: float, burst: int) -> None:
    entry.set("learner.double", False)
    entry.copy(exploration_fraction="learner.epsilon_share", max_grad_norm="learner.max_gradient_norm")
    entry.copy(exploration_initial_eps="learner.epsilon", exploration_final_eps="learner.epsilon_end")
    # Theirs counts environment steps, so it never falls inside a burst.
    interval = entry.take("target_update_interval", 10_000)
    entry.out.put("learner.target_every", interval.like(max(round(interval.whole(1) / steps_per_update), burst)))


def _actor_critic(algo: str, entry: Entry) -> None:
    entry.copy(top_quantiles_to_drop_per_net="learner.dropped_quantiles", target_update_interval="learner.target_every")
    entry.copy(target_policy_noise="learner.target_noise", target_noise_clip="learner.target_noise_limit")
    entry.copy(policy_delay="learner.policy_delay", qf_learning_rate="learner.critic_learning_rate")
    if algo == "td3":
        entry.copy(policy_delay="learner.target_every")
    weight = entry.take("ent_coef", "auto")
    if not str(weight.value).startswith("auto"):
        entry.out.put("learner.initial_temperature", weight)
        entry.set("learner.learn_temperature", False)
    elif start := weight.value.removeprefix("auto").removeprefix("_"):
        entry.out.put("learner.initial_temperature", weight.like(start))
    if (target := entry.take("target_entropy", "auto")).value != "auto":
        entry.out.put("learner.target_entropy", target)
    kinds = {"none": "none", "normal": "gaussian", "lin_normal": "gaussian", "ornstein-uhlenbeck": "ou"}
    noise = entry.take("noise_type", "none")
    entry.out.put("learner.action_noise", noise.like(kinds[noise.choice(*kinds)]))
    entry.copy(noise_std="learner.action_noise_std")
    if noise.value == "lin_normal":
        entry.out.put("learner.action_noise_std_end", entry.take("noise_std_final", 0.0))
