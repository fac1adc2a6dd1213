# Sizes the Deployment worker-QUEUE by the samples of jobs_waiting{queue="QUEUE"} and jobs_running{queue="QUEUE"}.
# Take both from the broker. Without jobs_running, no worker goes. Put your own policies here.
metrics:
  running: {metric: jobs_running, aggregate: sum, by: [queue]}

rules:
  backlog:
    metric: jobs_waiting
    aggregate: sum
    by: [queue]
    every: 15s
    add: {above: capacity * 25, step: value / 25 - capacity}
    reduce:
      at_most: (capacity - 1) * 10
      when: running <= capacity - 1   # a worker is idle, if each runs one job at a time
      frequency: 8
    target: workers

targets:
  workers:
    by: [queue]
    min: 0
    max: 20
    cooldown: {reduce: 2m}
    kubernetes: {deployment: "worker-${queue}"}
