Pendulum-v1:
  steps: 15_000
  summary_every: 1_000
  network: {hidden: [64, 64]}
  learner: {learning_rate: 3e-3, learning_rate_end: 3e-4, batch_size: 128, tau: 0.02}
  rewards: {extrinsic: {gamma: 0.98}}

MountainCarContinuous-v0:
  env: {num_envs: 8}
  steps: 60_000
  summary_every: 5_000
  network: {hidden: [64, 64], sigma: gsde, log_std_init: -1, normalize: true}
  learner:
    learning_rate: 1e-3
    steps_per_update: 4
    tau: 0.01
    warmup_steps: 0
    initial_temperature: 0.1
    learn_temperature: false
    gsde_redraw_every: 64
  rewards: {extrinsic: {gamma: 0.999}}

LunarLanderContinuous-v3: &recipe  # That of `auto`.
  steps: 100_000
  evaluation: {every: 25_000}
  network: {hidden: [128, 128], layer_norm: true, critic_form: batch_norm, bins: 51, normalize: true, normalize_limit: 5}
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
    target_entropy: -1
  rewards: {extrinsic: {normalize: true, return_limit: 5}}

Hopper-v5:
  <<: *recipe
  learner: {<<: *learner, target_entropy: -1.5}

HalfCheetah-v5: &six_joints
  <<: *recipe
  learner: {<<: *learner, target_entropy: -3}

Walker2d-v5: *six_joints
