# `trimtab test` runs these. A series has a value each minute; `35x2` is 35 and two more of it.
tests:
  a burst gets its workers at once:
    series:
      jobs_unfinished: 5 35x2
    decisions:
      - {at: 1m, target: workers, event: add, from: 1, to: 4}

  a worker goes once the jobs have been done for the hold:
    series:
      jobs_unfinished: 15x14 0x15
    decisions:
      - {at: 0s, target: workers, event: add, to: 2}
      - {at: 16m, target: workers, event: reduce, to: 1}

  missing data is unknown, and takes no workers away:
    series:
      jobs_unfinished: 35
    until: 30m
    decisions:
      - {at: 0s, target: workers, event: add, to: 4}
    values:
      - {at: 30m, rule: backlog, value: unknown}
      - {at: 30m, target: workers, capacity: 4}

  memory must stay short for three ticks:
    interval: 5s
    series:
      system_memory_ratio: 0.95 0.5 0.95x2
    decisions:
      - {at: 20s, rule: memory, event: add}

  workers are rounded up:
    scripts:
      - {call: "workers_for(21, 10)", gives: 3}
