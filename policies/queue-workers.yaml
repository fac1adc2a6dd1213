# One fleet for each queue, sized by its backlog, down to zero and back:
#   curl 127.0.0.1:7410/api/v1/samples --data-binary $'jobs_waiting{queue="email"} 120\njobs_running{queue="email"} 0'
# Take both from the broker, since workers that are gone report nothing. Without jobs_running, no worker goes.
# To read Prometheus instead, see the first recipe in docs/recipes.md.
metrics:
  backlog: {metric: jobs_waiting, aggregate: sum, by: [queue]}
  running: {metric: jobs_running, aggregate: sum, by: [queue]}

parameters:
  JobsPerWorker: 25   # may wait for each worker
  JobsAtOnce: 1       # run on one worker

rules:
  queue-load:
    description: Enough workers for the jobs that wait and those that run
    metric: backlog
    add:
      above: capacity * JobsPerWorker
      step: value / JobsPerWorker - capacity
    reduce:
      # One worker fewer could take twice the backlog, and all that runs. So the last goes only when both are 0.
      at_most: (capacity - 1) * JobsPerWorker / 2
      when: running <= (capacity - 1) * JobsAtOnce
      frequency: 5
    target: workers

targets:
  workers:
    description: Only a gauge. Give it `kubernetes`, or `current` before anything else follows it
    by: [queue]
    min: 0
    max: 50
    cooldown: {reduce: 3m}
    fallback: {after: 10m, capacity: 2}
