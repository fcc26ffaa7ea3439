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

LunarLanderContinuous-v3:  # Published settings.
  steps: 500_000
  evaluation: {every: 25_000}
  network: {hidden: [400, 300]}
  learner: {learning_rate: 7.3e-4, learning_rate_end: 0, tau: 0.01, warmup_steps: 10_000}

HalfCheetah-v5:  # Published settings.
  steps: 1_000_000
  evaluation: {every: 50_000}
  learner: {warmup_steps: 10_000}

Hopper-v5:  # Published settings.
  steps: 1_000_000
  evaluation: {every: 50_000}
  learner: {warmup_steps: 10_000}

Walker2d-v5:  # Published settings.
  steps: 1_000_000
  evaluation: {every: 50_000}
  learner: {warmup_steps: 10_000}
