Pendulum-v1:
  steps: 15_000
  summary_every: 1_000
  network: {hidden: [64, 64]}
  learner: {learning_rate: 3e-3, learning_rate_end: 3e-4, batch_size: 128, tau: 0.02}
  rewards: {extrinsic: {gamma: 0.98}}

PandaReach-v3:
  steps: 20_000
  summary_every: 1_000
  network: {hidden: [64, 64], quantiles: 10, normalize: true, normalize_floor: 0.01, normalize_limit: 5}
  learner:
    learning_rate: 1e-3
    batch_size: 128
    steps_per_update: 2
    tau: 0.05
    warmup_steps: 1000
    initial_temperature: 0.1
    dropped_quantiles: 1
    hindsight: true
  rewards: {extrinsic: {gamma: 0.95}}

PandaPush-v3:
  steps: 80_000
  summary_every: 5_000
  checkpoints: {every: 10_000}
  network:
    hidden: [192, 192]
    critic_hidden: [192, 192, 192]
    quantiles: 10
    normalize: true
    normalize_floor: 0.01
    normalize_limit: 5
  learner:
    learning_rate: 1e-3
    steps_per_update: 2
    train_every: 8
    tau: 0.05
    warmup_steps: 2000
    initial_temperature: 0.1
    target_entropy: -1
    dropped_quantiles: 1
    hindsight: true
  rewards: {extrinsic: {gamma: 0.95}}

PandaPickAndPlace-v3: &published  # Published settings.
  steps: 1_000_000
  checkpoints: {every: 20_000}
  network: {hidden: [512, 512, 512]}
  learner: {learning_rate: 1e-3, batch_size: 2048, tau: 0.05, hindsight: true}
  rewards: {extrinsic: {gamma: 0.95}}

PandaSlide-v3:  # Published settings.
  <<: *published
  steps: 3_000_000

HalfCheetah-v5: &six_joints  # With the networks and scaling of `auto`.
  steps: 100_000
  evaluation: {every: 25_000}
  network: {hidden: [128, 128], layer_norm: true, critic_form: batch_norm, normalize: true, normalize_limit: 5}
  learner: &learner
    learning_rate: 1e-3
    learning_rate_end: 2e-4
    batch_size: 128
    train_every: 4
    warmup_steps: 5000
    tau: 0.01
    policy_delay: 2
    unit_weights: true
    initial_temperature: 0.01
    target_entropy: -3
  rewards: {extrinsic: {normalize: true, return_limit: 5}}

Walker2d-v5: *six_joints

Hopper-v5:
  <<: *six_joints
  learner: {<<: *learner, target_entropy: -1.5, dropped_quantiles: 5}
