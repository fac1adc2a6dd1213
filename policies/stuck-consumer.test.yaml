tests:
  a full queue that stops draining trips the watchdog, until it drains again:
    policies: [consumer]
    interval: 1s
    series:
      queue_depth: 45x6
      queue_processed_total: 0 40x4 80 120
    decisions:
      - {at: 0s, watchdog: consumer, event: arm}
      - {at: 4s, watchdog: consumer, event: trip}
      - {at: 6s, watchdog: consumer, event: recover}

  only the host that is both busy and failing pages:
    policies: [hot-and-failing]
    series:
      cpu_ratio{host="a"}: 0.95x2
      cpu_ratio{host="b"}: 0.95x2
      error_ratio{host="a"}: 0.1 0.1 0
      error_ratio{host="b"}: 0x2
    decisions:
      - {at: 1m, alert: hot-and-failing, labels: {host: a}, event: fire}
      - {at: 2m, alert: hot-and-failing, labels: {host: a}, event: resolve}

  a worker is missed after a quarter of an hour:
    policies: [silent]
    series:
      heartbeat{worker="w1"}: 1 _x16 1
    decisions:
      - {at: 15m, alert: silent, labels: {worker: w1}, event: fire}
      - {at: 17m, alert: silent, labels: {worker: w1}, event: resolve}

  a worker that stays silent is still missed two days later:
    policies: [silent]
    series:
      heartbeat{worker="w1"}: 1
    until: 2d
    decisions:
      - {at: 15m, alert: silent, labels: {worker: w1}, event: fire}

  a failing host that falls silent keeps its page open:
    policies: [hot-and-failing]
    series:
      cpu_ratio{host="a"}: 0.95x2
      error_ratio{host="a"}: 0.1x2
    until: 3h
    decisions:
      - {at: 1m, alert: hot-and-failing, labels: {host: a}, event: fire}

  errors count against a deploy only if they follow it:
    policies: [bad-deploy]
    series:
      deploys{service="api"}: _ 1
      deploys{service="web"}: _ 1
      error_ratio{service="api"}: 0 0 0 0.2
      error_ratio{service="web"}: 0.2 0 0 0
    decisions:
      - {at: 3m, alert: bad-deploy, labels: {service: api}, event: fire}
