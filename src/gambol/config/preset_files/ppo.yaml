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

Acrobot-v1:  # Published settings.
  env: {num_envs: 16}
  steps: 1_000_000
  evaluation: {every: 100_000}
  network: {normalize: true}
  learner: {buffer_size: 4096, epochs: 4, gae_lambda: 0.94}
  rewards: {extrinsic: {normalize: true}}

MountainCar-v0:  # Published settings.
  env: {num_envs: 16}
  steps: 1_000_000
  evaluation: {every: 100_000}
  network: {normalize: true}
  learner: {buffer_size: 256, epochs: 4, gae_lambda: 0.98}
  rewards: {extrinsic: {normalize: true}}

HalfCheetah-v5:  # Published settings.
  steps: 1_000_000
  evaluation: {every: 100_000}
  network: {hidden: [256, 256], activation: relu, init: uniform, log_std_init: -2, normalize: true}
  learner:
    buffer_size: 512
    epochs: 20
    learning_rate: 2.0633e-5
    clip_range: 0.1
    gae_lambda: 0.92
    entropy_weight: 4.01762e-4
    value_weight: 0.58096
    max_gradient_norm: 0.8
  rewards: {extrinsic: {gamma: 0.98, normalize: true}}

Hopper-v5:  # Published settings.
  steps: 1_000_000
  evaluation: {every: 100_000}
  network: {hidden: [256, 256], activation: relu, init: uniform, log_std_init: -2, normalize: true}
  learner:
    buffer_size: 512
    batch_size: 32
    epochs: 5
    learning_rate: 9.80828e-5
    gae_lambda: 0.99
    entropy_weight: 0.00229519
    value_weight: 0.835671
    max_gradient_norm: 0.7
  rewards: {extrinsic: {gamma: 0.999, normalize: true}}

Walker2d-v5:  # Published settings.
  steps: 1_000_000
  evaluation: {every: 100_000}
  network: {normalize: true}
  learner:
    buffer_size: 512
    batch_size: 32
    epochs: 20
    learning_rate: 5.05041e-5
    clip_range: 0.1
    entropy_weight: 0.000585045
    value_weight: 0.871923
    max_gradient_norm: 1
  rewards: {extrinsic: {normalize: true}}
