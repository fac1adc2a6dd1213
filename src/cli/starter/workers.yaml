# Workers for a queue, sized by its backlog. It is unknown until the first sample:
#   curl 127.0.0.1:7410/api/v1/samples -d 'jobs_waiting 120'
parameters:
  JobsPerWorker: 10

rules:
  backlog:
    description: Enough workers for the jobs that wait
    metric: jobs_waiting
    every: 10s
    add:
      above: capacity * JobsPerWorker
      step: workers_for(value, JobsPerWorker) - capacity
    reduce:
      below: (capacity - 1) * JobsPerWorker / 2
      frequency: 3
    target: workers

targets:
  workers:
    description: Only a gauge, until it gets `kubernetes` or `notify`
    min: 1
    max: 20
    cooldown: {reduce: 1m}
