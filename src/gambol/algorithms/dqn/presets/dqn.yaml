CartPole-v1:
  env: {num_envs: 8}
  steps: 100_000
  summary_every: 5_000
  evaluation: {every: 5_000}
  network: {hidden: [128, 128], dueling: true, normalize: true}
  learner:
    learning_rate: 1e-3
    learning_rate_end: 0
    batch_size: 128
    steps_per_update: 8
    train_every: 64
    warmup_steps: 1000
    n_steps: 10
    target_every: 50
    epsilon_share: 0.16
    epsilon_end: 0.04

Acrobot-v1:  # Published settings.
  steps: 100_000
  evaluation: {every: 10_000}
  network: {hidden: [256, 256]}
  learner:
    learning_rate: 6.3e-4
    batch_size: 128
    buffer_size: 50_000
    warmup_steps: 0
    steps_per_update: 1
    train_every: 4
    target_every: 250
    epsilon_share: 0.12
    epsilon_end: 0.1

MountainCar-v0:  # Published settings.
  steps: 120_000
  evaluation: {every: 10_000}
  network: {hidden: [256, 256]}
  learner:
    learning_rate: 4e-3
    batch_size: 128
    buffer_size: 10_000
    warmup_steps: 1000
    steps_per_update: 2
    train_every: 16
    target_every: 300
    epsilon_share: 0.2
    epsilon_end: 0.07
  rewards: {extrinsic: {gamma: 0.98}}

LunarLander-v3:  # Published settings.
  steps: 100_000
  evaluation: {every: 10_000}
  network: {hidden: [256, 256]}
  learner:
    learning_rate: 6.3e-4
    batch_size: 128
    buffer_size: 50_000
    warmup_steps: 0
    steps_per_update: 1
    train_every: 4
    target_every: 250
    epsilon_share: 0.12
    epsilon_end: 0.1

arena/BitFlip:
  steps: 60_000
  summary_every: 5_000
  network: {hidden: [256]}
  learner: {learning_rate: 1e-3, batch_size: 128, steps_per_update: 8, target_every: 100, hindsight: true}
  rewards: {extrinsic: {gamma: 0.9}}
