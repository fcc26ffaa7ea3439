Pendulum-v1:
  steps: 15_000
  summary_every: 1_000
  network: {hidden: [64, 64]}
  learner: {learning_rate: 3e-3, learning_rate_end: 3e-4, batch_size: 128, tau: 0.02, warmup_steps: 2000}
  rewards: {extrinsic: {gamma: 0.98}}

MountainCarContinuous-v0:  # Published settings.
  steps: 300_000
  evaluation: {every: 20_000}
  learner: {action_noise: ou, action_noise_std: 0.5}

LunarLanderContinuous-v3: &recipe  # With the networks and scaling of `auto`.
  steps: 100_000
  evaluation: {every: 25_000}
  network: {hidden: [128, 128], layer_norm: true, critic_form: batch_norm, bins: 51, normalize: true, normalize_limit: 5}
  learner:
    learning_rate: 1e-3
    learning_rate_end: 2e-4
    batch_size: 128
    train_every: 4
    warmup_steps: 5000
    tau: 0.02
    unit_weights: true
  rewards: {extrinsic: {normalize: true, return_limit: 5}}

HalfCheetah-v5: *recipe
Hopper-v5: *recipe
Walker2d-v5: *recipe
