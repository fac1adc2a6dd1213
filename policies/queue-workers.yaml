# One fleet for each queue, sized by its backlog, down to zero and back:
#   curl 127.0.0.1:7410/api/v1/samples -d 'jobs_waiting{queue="email"} 120'
# To read Prometheus instead, add a source and make `backlog` a query:
#   sources: {prom: {prometheus: "http://127.0.0.1:9090"}}
#   metrics: {backlog: {source: prom, query: 'sum by (queue) (jobs_waiting)'}}
metrics:
  backlog: {metric: jobs_waiting, aggregate: sum, by: [queue]}

functions:
  # The backlog that the recent trend leads to, and never less than the present one.
  expected: max(values[-1], forecast(values, 2))

parameters:
  JobsPerWorker: 25

rules:
  queue-load:
    description: Enough workers for the backlog that is coming
    metric: backlog
    function: expected
    window: 5m
    add:
      above: capacity * JobsPerWorker
      step: value / JobsPerWorker - capacity
    reduce:
      # Half of what one worker fewer could take. The last worker goes only when the queue is empty.
      at_most: (capacity - 1) * JobsPerWorker / 2
      frequency: 5
    target: workers

targets:
  workers:
    by: [queue]
    min: 0
    max: 50
    cooldown: {reduce: 3m}
    fallback: {after: 10m, capacity: 2}
