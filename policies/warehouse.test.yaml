tests:
  an incident gets through while other work waits:
    policies: [warehouse]
    jobs:
      - &analysis {pool: warehouse, job: a1, labels: {group: analysts}, duration: 1m}
      - {<<: *analysis, job: a2}
      - {<<: *analysis, job: a3}
      - {<<: *analysis, job: a4}
      - {<<: *analysis, job: a5}
      - {at: 10s, pool: warehouse, job: outage, labels: {group: analysts, urgency: incident}, duration: 5s}
    decisions:
      - &granted {at: 0s, pool: warehouse, event: grant, job: a1, slot: low}
      - {<<: *granted, job: a2}
      - {<<: *granted, job: a3}
      - {<<: *granted, job: a4}
      - {at: 10s, pool: warehouse, event: grant, job: outage, slot: high, waited: 0}
      - {at: 1m, pool: warehouse, event: grant, job: a5, waited: 60}
    values:
      - {at: 12s, pool: warehouse, running: 5, waiting: 1}

  reports come first, but not those for the archive:
    policies: [warehouse]
    jobs:
      - {pool: warehouse, job: daily, labels: {group: reports}, duration: 1m}
      - {pool: warehouse, job: old, labels: {group: reports, project: archive}, duration: 1m}
    decisions:
      - {at: 0s, pool: warehouse, event: grant, job: daily, priority: medium}
      - {at: 0s, pool: warehouse, event: grant, job: old, priority: low}

  two busy teams divide the warehouse by their weights:
    policies: [warehouse]
    jobs:
      - {pool: warehouse, job: a, labels: {group: analysts}, duration: 1m}
      - {pool: warehouse, job: r, labels: {group: reports}, duration: 1m}
    decisions:
      - {at: 0s, pool: warehouse, event: grant, job: a}
      - {at: 0s, pool: warehouse, event: grant, job: r}
    values:
      - {at: 30s, share: tenants, labels: {group: analysts}, allowed: 0.625}
      - {at: 30s, share: tenants, labels: {group: reports}, allowed: 0.375}
