"""Small runs that between them use every learner and nearly every feature."""

import sys

from support.runs import LEARNERS, QUICK

BASE = QUICK | {
    "seed": 7,
    "steps": 900,
    "summary_every": 100,
    "env.num_envs": 3,
    "network.normalize": True,
    "rewards.extrinsic.normalize": True,
    "learner.learning_rate_end": 0,
    "checkpoints.every": 250,
    "evaluation.every": 400,
    "evaluation.episodes": 2,
}
CASES = {
    "discrete": {"env.id": "CartPole-v1"},
    "continuous": {"env.id": "Pendulum-v1", "network.sigma": "state", "learner.optimizer.name": "adamw"},
    "box2d": {"env.id": "LunarLander-v3", "network.shared_critic": True, "evaluation.every": 0},
    "everything": {"env.id": "support.envs:Everything", "learner.time_horizon": 5, "learner.target_kl": 0.001},
    "arena": {"env.id": "arena/Ball", "learner.ratio": "separate", "learner.time_horizon": 1000},
    "workers": {"env.id": "CartPole-v1", "env.workers": 2, "evaluation.every": 0},
    "gsde": {"env.id": "Pendulum-v1", "network.sigma": "gsde", "network.squash": True},
}
if sys.version_info >= (3, 14):
    del CASES["box2d"]  # It has no wheels there.
CASES = {name: BASE | case for name, case in CASES.items()}
CASES |= {
    algo: {key: value for key, value in BASE.items() if key not in QUICK} | case for algo, case in LEARNERS.items()
}
CASES["ars"]["rewards.extrinsic.normalize"] = False
SENSES = {
    "env.id": "support.envs:Scene",
    "network.entity_sensors": ["foes"],
    "network.stack": 2,
    "network.previous_action": True,
}
SENSES |= {
    "network.memory": {"size": 8, "sequence_length": 5},
    "network.goal_sensors": ["order"],
    "network.goal_conditioning": "hyper",
}
CASES["senses"] = BASE | SENSES | {"learner.epochs": 1}
CASES["senses-sac"] = CASES["sac"] | SENSES | {"learner.n_steps": 1, "learner.steps_per_update": 40}
CASES["own"] = CASES["discrete"] | {"network.encoder": "support.encoders:Mixer", "env.action_repeat": 3}
CASES["on-demand"] = BASE | {"env.id": "arena/Bouncer", "network.memory": True, "env.action_repeat": 2}
LESSONS = [
    {"value": {"uniform": [5, 6]}, "until": {"measure": "progress", "threshold": share}}
    for share in (0.2, 0.4, 0.6, 0.8)
]
CASES["lessons"] = BASE | {"env.id": "CartPole-v1", "parameters.gravity": [*LESSONS, {"value": {"gaussian": [20, 1]}}]}
SELF_PLAY = {"self_play": {"save_steps": 70, "team_change": 220, "swap_steps": 25, "window": 3}}
CASES["self-play"] = BASE | SELF_PLAY | {"env.id": "support.games:Duel", "self_play.opponent_choice": "prioritized"}
CASES["self-play"] |= {"network.memory": {"size": 4, "sequence_length": 2}, "evaluation.opponents": ["scripted"]}
CASES["turns-dqn"] = CASES["qrdqn"] | SELF_PLAY | {"env.id": "pettingzoo:classic/tictactoe-v3"}
CASES["poca"] = BASE | {"algo": "poca", "env.id": "support.games:Relay", "learner.time_horizon": 3, "rewards.rnd": True}
CASES["hindsight"] = CASES["tqc"] | {"env.id": "support.envs:Reach", "env.workers": 1, "evaluation.every": 0}
CASES["hindsight"] |= {"learner.hindsight": {"online": False, "strategy": "episode"}, "learner.n_steps": 2}
CASES["adaptive"] = CASES["everything"] | {"learner.adaptive_kl": 0.002, "network.critic_only": ["camera"]}
del CASES["adaptive"]["learner.learning_rate_end"]
CASES["prioritized"] = CASES["sac"] | {"learner.prioritized": True, "network.critic_only": ["place"]}
CASES["prioritized-her"] = CASES["dqn"] | {"learner.prioritized": {"alpha": 1.0}, "backend": "torch"}
CASES["reward-terms"] = CASES["continuous"] | {"env.id": "Reacher-v5"}
CASES["threaded"] = CASES["everything"] | {"threaded": True, "policy_lag": 64}
CASES["threaded-td3"] = CASES["td3"] | {"threaded": True, "learner.train_every": 1}
CASES["self-play"] |= {"threaded": True}
