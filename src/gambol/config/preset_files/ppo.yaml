CartPole-v1:
  env: {num_envs: 8}
  steps: 100_000
  summary_every: 5_000
  evaluation: {every: 20_000}
  learner:
    buffer_size: 256
    batch_size: 256
    epochs: 20
    learning_rate: 1e-3
    learning_rate_end: 0
    clip_range_end: 0
    gae_lambda: 0.8
  rewards: {extrinsic: {gamma: 0.98}}

Pendulum-v1:
  env: {num_envs: 8}
  steps: 100_000
  summary_every: 5_000
  evaluation: {every: 20_000}
  network: {normalize: true, log_std_init: -0.5}
  learner:
    buffer_size: 2048
    learning_rate: 2e-3
    learning_rate_end: 0
  rewards: {extrinsic: {gamma: 0.95, normalize: true}}

LunarLander-v3:
  env: {num_envs: 16}
  steps: 1_000_000
  summary_every: 20_000
  evaluation: {every: 100_000}
  network: {normalize: true}
  learner:
    buffer_size: 4096
    batch_size: 128
    epochs: 6
    learning_rate: 1e-3
    learning_rate_end: 0
    entropy_weight: 0.01
    gae_lambda: 0.98
  rewards: {extrinsic: {gamma: 0.999, normalize: true}}

arena/Ball:
  env: {num_envs: 32}
  steps: 300_000
  evaluation: {every: 50_000}
  network: {normalize: true, log_std_init: -1}
  learner:
    buffer_size: 4096
    batch_size: 256
    learning_rate: 1e-3
    learning_rate_end: 0
