CartPole-v1:  # Published settings.
  env: {num_envs: 8}
  steps: 500_000
  evaluation: {every: 50_000}
