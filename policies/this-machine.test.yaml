policies: [machines]
tests:
  a machine that stays busy gets company, and loses it after five idle minutes:
    interval: 2s
    series:
      system_cpu_ratio: 0.9x14 0x170
      system_memory_ratio: 0.5x185
    decisions:
      - {at: 28s, target: machines, event: add, from: 1, to: 2}
      - {at: 5m54s, target: machines, event: reduce, from: 2, to: 1}

  memory asks for more on its own:
    interval: 2s
    series:
      system_memory_ratio: 0.86x4
    decisions:
      - {at: 8s, target: machines, event: add, to: 2}
    values:
      - {at: 6s, rule: machine-memory, meets: add, add_streak: 4}
      - {at: 6s, rule: machine-cpu, value: unknown}
