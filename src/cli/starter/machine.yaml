# Live values with nothing else to set up: `trimtab run`, and then `trimtab status`.
sources:
  this-machine: {system: {}, every: 5s}

rules:
  memory:
    description: Ask for more when this machine stays short of memory
    metric: system_memory_ratio
    every: 5s
    add: {above: 0.9, frequency: 3}
