"""`trimtab tune`: 200 settings on two weeks of minutes."""

import math
import random

from harness import TRIMTAB, folder, run_to_end

START, DAY = 1_767_225_600, 1440
POLICY = """
parameters:
  JobsPerWorker: 10
rules:
  backlog: {metric: jobs_waiting, track: {each: JobsPerWorker}, target: api}
targets:
  api:
    min: 1
    max: 200
    startup: 2m
    model: {demand: jobs_added, each: 12, per: 1m, backlog: jobs_waiting}
"""
VARIATIONS = ["--vary", "JobsPerWorker=1..50", "--vary", "targets.api.cooldown.reduce=0s,5m,15m,30m"]


def demand() -> str:
    """A daily wave with noise."""
    noise = random.Random(1)
    waves = (300 - 200 * math.cos(2 * math.pi * minute / DAY) for minute in range(14 * DAY))
    rows = (f"{START + 60 * minute},{wave * noise.uniform(0.85, 1.15):.0f}\n" for minute, wave in enumerate(waves))
    return "time,jobs_added\n" + "".join(rows)


def grid() -> None:
    with folder({"p.yaml": POLICY, "d.csv": demand()}) as where:
        cpu, mib = run_to_end(where, TRIMTAB, "tune", "p.yaml", "--data", "d.csv", "--wait", "5m", *VARIATIONS)
    print(f"trimtab, 200 settings on 14 days: {cpu:.2f} CPU s, {mib:.0f} MiB")
