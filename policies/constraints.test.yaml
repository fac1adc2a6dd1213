tests:
  waits may be judged by their tail, but not by their maximum:
    constraints:
      - accepts: {metric: WaitingTime, function: p95, add: {at_least: 60000}}
      - refuses: {metric: WaitingTime, function: max, add: {above: 60000}}
        by: tail-wait

  capacity goes away no faster than it comes:
    constraints:
      - accepts: {metric: load, add: {above: 9, frequency: 3}, reduce: {below: 1, frequency: 3}}
      - refuses: {metric: load, add: {above: 9, frequency: 3}, reduce: {below: 1, frequency: 2}}
        by: cautious
        saying: a frequency of at least 3

  a rule on the backlog says what it is for:
    constraints:
      - accepts: {description: Far too many jobs, metric: backlog, add: {above: 5000}}
      - refuses: {metric: backlog, add: {above: 5000}}
        by: backlog-on-call
