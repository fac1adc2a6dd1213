# Sizes the Deployment worker-QUEUE by the samples of jobs_waiting{queue="QUEUE"}. Put your own policies here.
rules:
  backlog:
    metric: jobs_waiting
    aggregate: sum
    by: [queue]
    every: 15s
    add:    {above: capacity * 25, step: value / 25 - capacity}
    reduce: {at_most: (capacity - 1) * 10, frequency: 8}
    target: workers

targets:
  workers:
    by: [queue]
    min: 0
    max: 20
    cooldown: {reduce: 2m}
    kubernetes: {deployment: "worker-${queue}"}
