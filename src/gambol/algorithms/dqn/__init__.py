"""DQN and QR-DQN."""
