tests:
  a job that waits over two minutes adds a renderer:
    policies: [render-wait]
    events:
      - {at: 0s, provider: render, job: j1, state: waiting}
      - {at: 4m30s, provider: render, job: j1, state: running}
    decisions:
      - {at: 4m, target: render, event: add, from: 1, to: 2}
    values:
      - {at: 2m, rule: render-wait, labels: {provider: render}, value: 120000, meets: neither}
      - {at: 4m, rule: render-backlog, labels: {provider: render}, value: 1, meets: reduce}

  one late job adds one renderer, which goes again:
    policies: [render]
    events:
      - {at: 0s, provider: render, job: j1, state: waiting}
      - {at: 4m30s, provider: render, job: j1, state: running}
      - {at: 5m, provider: render, job: j1, state: done}
    until: 2h
    decisions:
      - {at: 4m, target: render, event: add, from: 1, to: 2}
      - {at: 14m, target: render, event: reduce, from: 2, to: 1}

  four renderers are ready when the office opens:
    policies: [render]
    start: 2026-01-05T07:58:00+01:00
    decisions:
      - {at: 2m, target: render, event: add, from: 1, to: 4}

  the office is closed at weekends:
    scripts:
      - {call: office_hours("Europe/Berlin"), at: 12h, gives: true}
      - {call: office_hours("Europe/Berlin"), at: 5d12h, gives: false}

  slow jobs ask for more:
    policies: [render-slow]
    events:
      - {at: 0s, provider: render, job: j1, state: running}
      - {at: 11m, provider: render, job: j1, state: done}
    decisions:
      - {at: 13m, rule: render-slow, labels: {provider: render}, event: add, value: 660000}

  a notebook that is open for most of the hour asks for another instance:
    policies: [notebook-hours]
    events:
      - {provider: notebooks, instance: i1, state: up}
      - {provider: notebooks, session: s1, activity: interactive, state: open}
    from: 50m
    decisions:
      - {at: 56m, rule: notebook-hours, labels: {provider: notebooks}, event: add}

  the last notebook instance is not taken from its user:
    policies: [notebook-hours]
    events:
      - {provider: notebooks, instance: i1, state: up}
      - {provider: notebooks, session: s1, activity: interactive, state: open}
    until: 45m
    decisions: []

  a spare notebook instance goes:
    policies: [notebook-hours]
    events:
      - {provider: notebooks, instance: i1, state: up}
      - {provider: notebooks, instance: i2, state: up}
      - {provider: notebooks, session: s1, activity: interactive, state: open}
    decisions:
      - {at: 14m, rule: notebook-hours, labels: {provider: notebooks}, event: reduce}

  the last free model instance is taken:
    policies: [model-sessions]
    events:
      - {provider: models, instance: i1, state: up}
      - {at: 2m, provider: models, session: s1, activity: stateful, state: open}
    decisions:
      - {at: 2m, rule: model-sessions, labels: {provider: models}, event: add, value: 1}
