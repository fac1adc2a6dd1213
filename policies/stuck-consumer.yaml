# A queue that is full and no longer draining, and alerts on what goes with it.
# They have a stream of their own, so that no flood elsewhere delays them.
#   curl 127.0.0.1:7410/api/v1/samples --data-binary $'queue_depth 45\nqueue_processed_total 900'
watchdogs:
  consumer:
    description: The consumer has stopped taking messages
    stream: health
    depth: queue_depth
    processed: queue_processed_total
    capacity: 50
    arm_above: 60%
    trip_below: 70%
    frequency: 3
    # notify: [restart-consumer, on-call]

alerts:
  hot-and-failing:
    description: A host is both busy and failing
    stream: health
    when: cpu_ratio > 0.9 && error_ratio > 0.05
    frequency: 2
    labels: {severity: page}

  # It fires until the worker reports again. Add `forget_after` if workers retire without ending their series.
  silent:
    description: A worker has stopped reporting
    stream: health
    absent: heartbeat
    within: 15m
    labels: {severity: ticket}

  bad-deploy:
    description: Errors rose soon after a deploy
    stream: health
    sequence:
      - {metric: deploys, when: value > 0}
      - {metric: error_ratio, when: value > 0.05}
    within: 10m
    by: [service]
    annotations: {summary: "Consider rolling ${service} back"}

metrics:
  deploys: {kind: event}

# receivers:
#   on-call: {alertmanager: ["http://127.0.0.1:9093"]}
#   restart-consumer: {command: [systemctl, restart, consumer]}   # needs --allow-command systemctl
