# Live values on the first run, with nothing else to set up:
#   curl -s 127.0.0.1:7410/metrics | grep trimtab_rule_value
# Change a threshold while the host runs, and watch the log.
sources:
  this-machine: {system: {}, every: 2s}

rules:
  machine-cpu:
    description: Ask for another machine when this one stays busy, and give one back when it idles
    metric: system_cpu_ratio
    function: average
    window: 30s
    every: 2s
    add:    {above: 0.8, frequency: 15}
    reduce: {below: 0.1, frequency: 150}
    target: machines

  machine-memory:
    description: Memory asks for more too, and has no say in reducing unless it is high or its data is missing
    metric: system_memory_ratio
    every: 2s
    add: {margin: +5%, above: 0.9, frequency: 5}
    target: machines

targets:
  machines:
    description: Only a gauge, trimtab_target_desired; nothing is resized
    min: 1
    max: 4
    cooldown: {add: 1m, reduce: 5m}
