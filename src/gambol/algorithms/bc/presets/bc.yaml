arena/FoodCollector:
  env: {num_envs: 8, kwargs: {school: true}}
  steps: 100_000
  learner: {teacher: Teacher, learning_rate: 2e-3, learning_rate_end: 0}
  behaviors:
    Teacher: {player: scripted}
    Student: {}
