Pendulum-v1:
  steps: 3_000
  summary_every: 400
  network: {hidden: [64, 64]}
  learner: {learning_rate: 3e-3, batch_size: 128, steps_per_update: 0.2, policy_delay: 5, tau: 0.01}
  rewards: {extrinsic: {gamma: 0.98}}
