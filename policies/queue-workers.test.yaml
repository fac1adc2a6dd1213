policies: [workers]
tests:
  each queue gets workers for its own backlog:
    series:
      jobs_waiting{queue="email",shard="1"}: 60x3
      jobs_waiting{queue="email",shard="2"}: 40x3
      jobs_waiting{queue="video"}: 0x3
      jobs_running{queue="email"}: 0 4x2
      jobs_running{queue="video"}: 0x3
    decisions:
      - {at: 0s, target: workers, labels: {queue: email}, event: add, from: 0, to: 4}
    values:
      - {at: 3m, rule: queue-load, labels: {queue: email}, value: 100, meets: neither}
      - {at: 3m, target: workers, labels: {queue: video}, capacity: 0}

  a burst gets the workers that it needs, and no more:
    series:
      jobs_waiting{queue="email"}: 0 400x9
      jobs_running{queue="email"}: 0 0 16x8
    decisions:
      - {at: 1m, target: workers, labels: {queue: email}, event: add, from: 0, to: 16}

  the last worker finishes its job before it goes:
    series:
      jobs_waiting{queue="email"}: 1 0x34
      jobs_running{queue="email"}: 0 1x29 0x4
    decisions:
      - {at: 0s, target: workers, labels: {queue: email}, event: add, to: 1}
      - {at: 35m, target: workers, labels: {queue: email}, event: reduce, to: 0}

  only as many workers go as are idle:
    series:
      jobs_waiting{queue="email"}: 100 0x39
      jobs_running{queue="email"}: 0 4x9 2x29
    decisions:
      - {at: 0s, target: workers, labels: {queue: email}, event: add, to: 4}
      - {at: 15m, target: workers, labels: {queue: email}, event: reduce, to: 3}
      - {at: 20m, target: workers, labels: {queue: email}, event: reduce, to: 2}

  no worker goes while it is unknown what runs:
    series:
      jobs_waiting{queue="email"}: 100 0x89
      jobs_running{queue="email"}: 0 4
    decisions:
      - {at: 0s, target: workers, labels: {queue: email}, event: add, to: 4}

  a queue that falls silent gets two workers:
    series:
      jobs_waiting{queue="email"}: 0
      jobs_running{queue="email"}: 0
    decisions:
      - {at: 15m, target: workers, labels: {queue: email}, event: fallback, to: 2}

  a forecast continues the line:
    scripts:
      - {call: "forecast([10, 20, 30], 2)", gives: 50}
