# The five built-in metrics. They are unknown until their provider reports:
#   curl 127.0.0.1:7410/api/v1/events -d '{"provider":"render","job":"j1","state":"waiting"}'
# Times are in milliseconds. A rule without a target repeats its request for as long as it is met.
rules:
  # WaitingJobs leaves out the jobs that run, so a renderer must finish its job when told to stop, and `min` is never 0.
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
    window: 1m                          # one tick, so that a job that has started counts only once more
    add: {above: 120000, frequency: 2}
    target: render

  # No target, since more renderers make no job shorter. ExecutionTime is idle while there is no job to measure.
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
    add: {margin: +10%, above: AvailableDurationPerHour, frequency: 2}
    # One instance fewer could take twice the use, so the last one stays.
    reduce: {margin: "*2", below: AvailableDurationPerHour - 3600000, frequency: 15}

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
