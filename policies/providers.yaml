# The five built-in metrics. They are unknown until their provider reports:
#   curl 127.0.0.1:7410/api/v1/events -d '{"provider":"render","job":"j1","state":"waiting"}'
# Times are in milliseconds.
rules:
  render-backlog:
    description: Keep the render queue short
    provider: render
    activity: background
    metric: WaitingJobs
    add:    {margin: +2,  above: 20, frequency: 4}
    reduce: {margin: -5%, below: 10, frequency: 5}
    target: render

  render-wait:
    description: Nineteen jobs in twenty start within two minutes
    provider: render
    activity: background
    metric: WaitingTime
    function: p95                       # permitted by tail-wait in constraints.yaml
    add: {above: 120000, frequency: 2}
    target: render

  # No target: ExecutionTime is unknown while no job finishes, which would stop an idle target from reducing.
  render-slow:
    description: Jobs take longer than ten minutes
    provider: render
    activity: background
    metric: ExecutionTime
    window: 30m
    add: {above: 600000, frequency: 3}

  notebook-hours:
    description: Interactive use stays within what the instances offer
    provider: notebooks
    activity: interactive
    metric: InteractiveSessionDurationLastHour
    add:    {margin: +10%,  above: AvailableDurationPerHour, frequency: 2}
    reduce: {margin: "*2", below: AvailableDurationPerHour, frequency: 15}

  model-sessions:
    description: One instance stays free for the next session
    provider: models
    activity: stateful
    metric: ActiveSessions
    add:    {margin: +1, above: ActiveInstances}
    reduce: {margin: +2, below: ActiveInstances, frequency: 10}

targets:
  render:
    description: More at the ready in office hours
    min: if office_hours("Europe/Berlin") { 4 } else { 1 }
    max: 20
    cooldown: {add: 2m, reduce: 10m}
