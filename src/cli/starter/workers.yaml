# Workers for a queue, sized by its backlog. Count the jobs that run as well as those that wait,
# or busy workers look idle. The backlog is unknown until the first sample:
#   curl 127.0.0.1:7410/api/v1/samples -d 'jobs_unfinished 120'
parameters:
  JobsPerWorker: 10   # that one worker runs at once
  MostJobs: 200       # that all of them may run at once

rules:
  backlog:
    description: Enough workers for the jobs that wait or run
    metric: jobs_unfinished
    every: 10s
    track: {each: JobsPerWorker, hold: 1m}
    target: workers

targets:
  workers:
    description: Only a gauge, until it gets `kubernetes`, or `notify` and `current`
    min: 1
    max: workers_for(MostJobs, JobsPerWorker)
