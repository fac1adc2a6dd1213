policies: [workers]
tests:
  each queue gets workers for its own backlog:
    series:
      jobs_waiting{queue="email",shard="1"}: 60x3
      jobs_waiting{queue="email",shard="2"}: 40x3
      jobs_waiting{queue="video"}: 0x3
    decisions:
      - {at: 0s, target: workers, labels: {queue: email}, event: add, from: 0, to: 4}
    values:
      - {at: 3m, rule: queue-load, labels: {queue: email}, value: 100, meets: neither}
      - {at: 3m, target: workers, labels: {queue: video}, capacity: 0}

  the last worker goes only when the queue is empty:
    series:
      jobs_waiting{queue="email"}: 1x9 0x4
    decisions:
      - {at: 0s, target: workers, labels: {queue: email}, event: add, to: 1}
      - {at: 14m, target: workers, labels: {queue: email}, event: reduce, to: 0}

  a queue that falls silent gets two workers:
    series:
      jobs_waiting{queue="email"}: 0
    decisions:
      - {at: 15m, target: workers, labels: {queue: email}, event: fallback, to: 2}

  a rising backlog is met ahead of time, and a falling one is not:
    scripts:
      - {call: "forecast([10, 20, 30], 2)", gives: 50}
      - {function: expected, with: {values: [10, 20, 30]}, gives: 50}
      - {function: expected, with: {values: [30, 20, 10]}, gives: 10}
