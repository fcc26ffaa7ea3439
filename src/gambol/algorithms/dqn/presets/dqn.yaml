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

LunarLander-v3: &recipe  # That of `auto`.
  env: {num_envs: 8}
  steps: 300_000
  evaluation: {every: 50_000}
  network: {hidden: [128, 128], layer_norm: true, dueling: true, normalize: true, normalize_limit: 5}
  learner: &learner
    learning_rate: 1e-3
    learning_rate_end: 0
    batch_size: 128
    steps_per_update: 4
    train_every: 32
    warmup_steps: 5000
    n_steps: 3
    target_every: 100
    longest_repeat: 100
    epsilon_share: 0.2
    epsilon_end: 0.01
  rewards: {extrinsic: {normalize: true, return_limit: 5}}

MountainCar-v0:
  <<: *recipe
  rewards: {extrinsic: {gamma: 0.975, normalize: true, return_limit: 5}}

Acrobot-v1:
  <<: *recipe
  env: {num_envs: 4}
  steps: 100_000
  evaluation: {every: 20_000}
  learner: {<<: *learner, steps_per_update: 1, train_every: 8, warmup_steps: 2000}

arena/BitFlip:
  steps: 60_000
  summary_every: 5_000
  network: {hidden: [256]}
  learner: {learning_rate: 1e-3, batch_size: 128, steps_per_update: 8, target_every: 100, hindsight: true}
  rewards: {extrinsic: {gamma: 0.9}}
