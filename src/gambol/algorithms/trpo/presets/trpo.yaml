CartPole-v1:  # Published settings.
  env: {num_envs: 2}
  steps: 100_000
  learner: {buffer_size: 1024, batch_size: 512, epochs: 20, damping: 0.001, gae_lambda: 0.98}

Pendulum-v1:  # Published settings.
  env: {num_envs: 2}
  steps: 100_000
  network: {sigma: gsde, action_range: null}
  learner: {epochs: 15, gsde_redraw_every: 4}
  rewards: {extrinsic: {gamma: 0.9}}
