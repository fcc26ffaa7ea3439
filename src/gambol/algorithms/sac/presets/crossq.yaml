Pendulum-v1:
  steps: 8_000
  summary_every: 1_000
  network: {hidden: [64, 64], critic_hidden: [128, 128]}
  learner: {learning_rate: 2e-3, batch_size: 128, policy_delay: 2}
  rewards: {extrinsic: {gamma: 0.98}}
