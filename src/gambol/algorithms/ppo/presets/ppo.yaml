CartPole-v1:
  env: {num_envs: 8}
  steps: 100_000
  summary_every: 5_000
  evaluation: {every: 20_000}
  learner:
    buffer_size: 256
    batch_size: 256
    epochs: 8
    learning_rate: 3e-3
    learning_rate_end: 0
    clip_range_end: 0
    gae_lambda: 0.8
  rewards: {extrinsic: {gamma: 0.98}}

Pendulum-v1:
  env: {num_envs: 8}
  steps: 100_000
  summary_every: 5_000
  evaluation: {every: 20_000}
  network: {normalize: true, log_std_init: -0.5}
  learner:
    buffer_size: 2048
    learning_rate: 2e-3
    learning_rate_end: 0
  rewards: {extrinsic: {gamma: 0.95, normalize: true}}

LunarLander-v3:
  env: {num_envs: 16}
  steps: 1_000_000
  summary_every: 20_000
  evaluation: {every: 100_000}
  network: {normalize: true}
  learner:
    buffer_size: 4096
    batch_size: 128
    epochs: 6
    learning_rate: 1e-3
    learning_rate_end: 0
    entropy_weight: 0.01
    gae_lambda: 0.98
  rewards: {extrinsic: {gamma: 0.999, normalize: true}}

arena/Ball:
  env: {num_envs: 32}
  steps: 300_000
  evaluation: {every: 50_000}
  network: {normalize: true, log_std_init: -1}
  learner:
    buffer_size: 4096
    batch_size: 256
    learning_rate: 1e-3
    learning_rate_end: 0

Acrobot-v1:
  env: {num_envs: 8}
  steps: 200_000
  evaluation: {every: 50_000}
  network: {normalize: true}
  learner: {buffer_size: 512, epochs: 6, learning_rate: 1.5e-3, learning_rate_end: 0}
  rewards: {extrinsic: {normalize: true}}

MountainCar-v0:  # Published settings.
  env: {num_envs: 16}
  steps: 1_000_000
  evaluation: {every: 100_000}
  network: {normalize: true}
  learner: {buffer_size: 256, epochs: 4, gae_lambda: 0.98}
  rewards: {extrinsic: {normalize: true}}

HalfCheetah-v5:
  env: {num_envs: 8}
  steps: 1_000_000
  evaluation: {every: 100_000}
  network: {activation: relu, log_std_init: -1, normalize: true, normalize_limit: 5}
  learner: {buffer_size: 2048, batch_size: 256, learning_rate: 1e-3, learning_rate_end: 0, gae_lambda: 0.9}
  rewards: {extrinsic: {gamma: 0.98, normalize: true}}

Hopper-v5: &upright
  env: {num_envs: 8}
  steps: 1_000_000
  evaluation: {every: 100_000}
  network: {normalize: true, normalize_limit: 5}
  learner: {buffer_size: 2048, batch_size: 128, learning_rate: 7e-4, learning_rate_end: 0}
  rewards: {extrinsic: {gamma: 0.993, normalize: true}}

Walker2d-v5: *upright

arena/BallHard:
  env: {num_envs: 64}
  steps: 600_000
  summary_every: 50_000
  network: {normalize: true, log_std_init: -1, stack: 3}
  learner: {buffer_size: 4096, batch_size: 512, epochs: 8, learning_rate: 2e-3, learning_rate_end: 0}
  rewards: {extrinsic: {gamma: 0.97}}

arena/GridWorld:
  steps: 250_000
  summary_every: 25_000
  network:
    hidden: [64]
    activation: relu
    image_encoder: simple
    goal_conditioning: hyper
    shared_critic: true
  learner: {buffer_size: 2048, batch_size: 256, epochs: 3, learning_rate: 2e-3, learning_rate_end: 0, entropy_weight: 0.02}
  rewards: {extrinsic: {gamma: 0.9}}

arena/Hallway:
  steps: 500_000
  summary_every: 50_000
  network: {hidden: [64], activation: relu, shared_critic: true, normalize: true, memory: {size: 128, sequence_length: 32}}
  learner: {buffer_size: 4096, batch_size: 512, epochs: 4, learning_rate: 3e-3, learning_rate_end: 0, entropy_weight: 0.06}

arena/FoodCollector:
  steps: 1_000_000
  summary_every: 100_000
  network: {normalize: true, log_std_init: -0.5}
  learner: {buffer_size: 5120, batch_size: 512, epochs: 4, learning_rate: 2e-3, learning_rate_end: 0}
  rewards: {extrinsic: {gamma: 0.95}}

arena/Bouncer:
  steps: 400_000
  summary_every: 50_000
  env: {num_envs: 512}
  network: {normalize: true, log_std_init: -1}
  learner: {buffer_size: 4096, batch_size: 512, epochs: 8, learning_rate: 3e-3, learning_rate_end: 0}
  rewards: {extrinsic: {gamma: 0.6}}

arena/PushBlock:
  steps: 400_000
  summary_every: 25_000
  env: {num_envs: 128}
  network: {normalize: true, shared_critic: true, hidden: [128, 64]}
  learner: {buffer_size: 8192, batch_size: 512, epochs: 3, learning_rate: 2e-3, learning_rate_end: 0, entropy_weight: 0.01}
  rewards: {extrinsic: {gamma: 0.98, strength: 0.2}}

arena/WallJump:
  env: {num_envs: 128}
  summary_every: 25_000
  network: {normalize: true}
  learner: {buffer_size: 4096, batch_size: 512, epochs: 4, learning_rate: 2e-3, learning_rate_end: 0, entropy_weight: 0.01}
  rewards: {extrinsic: {gamma: 0.98}}
  behaviors:
    SmallWallJump: {steps: 200_000}
    BigWallJump: {steps: 600_000}
  parameters:
    big_wall_height:
      - value: 0
        until: &mastered {behavior: BigWallJump, measure: success, threshold: 0.85, min_episodes: 1000}
      - {value: {uniform: [0, 4]}, until: *mastered}
      - {value: {uniform: [3, 6]}, until: *mastered}
      - {value: {uniform: [4, 8]}, until: *mastered}
      - value: 8

arena/Reacher:
  steps: 800_000
  summary_every: 100_000
  env: {num_envs: 128}
  network: {normalize: true, log_std_init: -0.5}
  learner: {buffer_size: 8192, batch_size: 512, epochs: 6, learning_rate: 2e-3, learning_rate_end: 0}
  rewards: {extrinsic: {gamma: 0.95, normalize: true}}

arena/Crawler:
  steps: 1_500_000
  summary_every: 100_000
  env: {num_envs: 64}
  network: {hidden: [128, 64], normalize: true, log_std_init: -0.8}
  learner: {buffer_size: 8192, batch_size: 512, epochs: 5, learning_rate: 1e-3, learning_rate_end: 0}
  rewards: {extrinsic: {gamma: 0.97, normalize: true}}

arena/Pyramids:
  steps: 900_000
  summary_every: 100_000
  env: {num_envs: 128}
  network: {normalize: true, normalize_floor: 0.1}
  learner: {buffer_size: 8192, batch_size: 512, epochs: 2, learning_rate: 1e-3, learning_rate_end: 5e-4, entropy_weight: 0.01}
  rewards:
    rnd:
      strength: 0.005
      normalize: true
      learning_rate: 1e-3
      linear_output: true
      sensors: [VectorSensor_size6]  # Rays near the switch never stop being new.
      network: {hidden: [64, 32], normalize: true}

CartPoleNoVel-v1:
  env: {num_envs: 16}
  steps: 300_000
  network: {hidden: [32], normalize: true, shared_critic: true, memory: {size: 64, sequence_length: 16}}
  learner:
    buffer_size: 2048
    batch_size: 256
    epochs: 8
    learning_rate: 1.5e-3
    learning_rate_end: 0
    gae_lambda: 0.9
    normalize_advantages: none  # Once every episode is full, they are noise, which that would magnify.
  rewards: {extrinsic: {gamma: 0.98, normalize: true}}

arena/Tennis:
  steps: 2_000_000
  summary_every: 100_000
  checkpoints: {every: 250_000, keep: 0}
  evaluation: {every: 500_000, episodes: 100, opponents: [random, scripted]}
  network: {hidden: [64, 64], activation: relu, log_std_init: -0.5}
  learner: {buffer_size: 16_384, batch_size: 1024, epochs: 4, learning_rate: 2e-3, learning_rate_end: 0, entropy_weight: 0.003}
  self_play: {save_steps: 100_000, team_change: 250_000, swap_steps: 20_000}

pettingzoo:classic/tictactoe-v3:
  env: {num_envs: 64}
  steps: 100_000
  evaluation: {every: 25_000, episodes: 200}
  network: {hidden: [128, 128], activation: relu}
  learner: {buffer_size: 2048, batch_size: 256, epochs: 4, learning_rate: 2e-3, learning_rate_end: 0, entropy_weight: 0.1}
  self_play: {save_steps: 10_000, team_change: 1000, swap_steps: 500, window: 30, play_against_latest_model_ratio: 0.3}

mpe2.simple_spread_v4:parallel_env:
  diagnosis: {ignore: [constant-observation]}  # Its agents are silent, so the slots for messages stay at 0.
  env: {num_envs: 16}
  steps: 300_000
  summary_every: 50_000
  network: {hidden: [64, 64], activation: relu, normalize: true}
  learner: {buffer_size: 2400, batch_size: 300, epochs: 6, learning_rate: 2e-3, learning_rate_end: 0, entropy_weight: 0.01, gae_lambda: 0.5}
  rewards: {extrinsic: {gamma: 0.9, normalize: true}}
