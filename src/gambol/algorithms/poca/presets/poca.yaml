arena/Soccer:
  steps: 2_000_000
  summary_every: 100_000
  checkpoints: {every: 250_000, keep: 0}
  evaluation: {every: 500_000, episodes: 100, opponents: [random, scripted]}
  network: {hidden: [64, 64], activation: relu}
  learner: {buffer_size: 8192, batch_size: 1024, epochs: 3, learning_rate: 2e-3, learning_rate_end: 0, entropy_weight: 0.01}
  self_play: {save_steps: 50_000, team_change: 250_000, swap_steps: 10_000}
  parameters:
    ball_touch:
      - {value: 1, until: {measure: rating, threshold: 1500}}
      - {value: 0}

arena/CooperativePushBlock:
  steps: 3_000_000
  summary_every: 100_000
  network: {hidden: [64, 64], activation: relu}
  learner: {buffer_size: 6144, batch_size: 768, epochs: 3, learning_rate: 3e-3, learning_rate_end: 0, entropy_weight: 0.01}
  rewards: {extrinsic: {gamma: 0.98}}
  parameters:
    most_pushers:
      - {value: 1, until: {measure: group_reward, threshold: 5, min_episodes: 100}}
      - {value: 2, until: {measure: group_reward, threshold: 5, min_episodes: 100}}
      - {value: 3}

arena/Sacrifice:
  steps: 200_000
  summary_every: 20_000
  network: {hidden: [64, 64], activation: relu}
  learner: {buffer_size: 4096, batch_size: 512, epochs: 4, learning_rate: 3e-3, learning_rate_end: 0, entropy_weight: 0.01}
  rewards: {extrinsic: {gamma: 0.95}}

mpe2.simple_spread_v4:parallel_env:
  diagnosis: {ignore: [constant-observation]}  # Its agents are silent, so the slots for messages stay at 0.
  env: {num_envs: 16}
  steps: 300_000
  summary_every: 50_000
  network: {hidden: [64, 64], activation: relu, normalize: true}
  learner: {buffer_size: 2400, batch_size: 300, epochs: 6, learning_rate: 2e-3, learning_rate_end: 0, entropy_weight: 0.01, gae_lambda: 0.5}
  rewards: {extrinsic: {gamma: 0.9, normalize: true}}
