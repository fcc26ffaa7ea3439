CartPole-v1:
  env: {num_envs: 16}
  steps: 200_000
  summary_every: 20_000
  learner: {directions: 8, top_directions: 4}

Pendulum-v1:
  env: {num_envs: 32, shared_seeds: 8}
  steps: 1_200_000
  summary_every: 100_000
  checkpoints: {every: 500_000}
  network: {hidden: [16], squash: true}
  learner: {directions: 16, noise_std: 0.2, learning_rate: 0.2, learning_rate_end: 0.02}

HalfCheetah-v5:  # Published settings.
  env: {num_envs: 16}
  steps: 12_500_000
  summary_every: 200_000
  learner: {directions: 32, top_directions: 4, noise_std: 0.03}

Hopper-v5:  # Published settings.
  env: {num_envs: 16}
  steps: 7_000_000
  summary_every: 200_000
  learner: {directions: 8, top_directions: 4, learning_rate: 0.01, noise_std: 0.025, alive_bonus_offset: -1}

Walker2d-v5:  # Published settings.
  env: {num_envs: 16}
  steps: 75_000_000
  summary_every: 500_000
  learner: {directions: 40, top_directions: 30, learning_rate: 0.03, noise_std: 0.025, alive_bonus_offset: -1}
