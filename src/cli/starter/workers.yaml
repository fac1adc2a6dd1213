# Workers for a queue, sized by its backlog. Count the jobs that run as well as those that wait,
# or busy workers look idle. The backlog is unknown until the first sample:
#   curl 127.0.0.1:7410/api/v1/samples -d 'jobs_unfinished 120'
parameters:
  JobsPerWorker: 10   # that one worker runs at once

rules:
  backlog:
    description: Enough workers for the jobs that wait or run
    metric: jobs_unfinished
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
    description: Only a gauge, until it gets `kubernetes`, or `notify` and `current`
    min: 1
    max: 20
    cooldown: {reduce: 1m}
