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

LunarLanderContinuous-v3:  # Published settings.
  steps: 300_000
  evaluation: {every: 25_000}
  learner: {buffer_size: 200_000, warmup_steps: 10_000}
  rewards: {extrinsic: {gamma: 0.98}}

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
