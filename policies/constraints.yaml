# House rules. A rule that breaks one does not load. `trimtab constraints` prints them all.
constraints:
  tail-wait:
    description: Waits may be judged by their tail as well as their average
    metrics: [WaitingTime]
    functions: [average, p95]
    operators: [above, below, at_least]

  cautious:
    description: Capacity goes away more slowly than it comes
    check: reduces_no_faster_than_it_adds(rule)

  backlog-on-call:
    description: Whoever is on call can tell what a rule on the backlog is for
    metrics: [backlog]
    check: has_a_description(rule)
