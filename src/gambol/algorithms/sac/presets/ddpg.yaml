Pendulum-v1:
  steps: 15_000
  summary_every: 1_000
  network: {hidden: [64, 64]}
  learner: {learning_rate: 3e-3, learning_rate_end: 3e-4, batch_size: 128, tau: 0.02, warmup_steps: 2000}
  rewards: {extrinsic: {gamma: 0.98}}
