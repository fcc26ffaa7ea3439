PandaPush-v3:
  steps: 200_000
  summary_every: 5_000
  network: {hidden: [128, 128], critic_hidden: [256, 256], critic_form: layer_norm, normalize: true, normalize_floor: 0.01, normalize_limit: 5}
  learner: {learning_rate: 1e-3, warmup_steps: 2000, tau: 0.05, hindsight: true, initial_temperature: 0.1, steps_per_update: 2, train_every: 8}
  rewards: {extrinsic: {gamma: 0.95}}
