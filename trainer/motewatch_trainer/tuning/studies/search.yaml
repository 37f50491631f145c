about: The most accurate video detector within a latency limit.
variants:
  mote:
    as_is: true
    space:
      scale: [n, s, m, l, x]
  t-yolo:
    space:
      scale: [n, s]
      offsets_s: [[-0.5, 0, 0.5], [-0.25, 0, 0.25], [-1, -0.5, 0], [-0.5, -0.25, 0, 0.25, 0.5]]
      attention: [none, 1, 2, 3]
search:
  trials: 60
  latency_ms: 500
  space:
    optimiser: [adamw, sgd]
    learning_rate: {low: 0.0003, high: 0.03, log: true}
    weight_decay: {low: 0.0001, high: 0.1, log: true}
    schedule: [cosine, linear]
budget: {max_steps: 12000}
