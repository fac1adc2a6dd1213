"""`trimtab tune`: 200 settings on two weeks of minutes, for each kind of tracking rule."""

import math
import random

from harness import TRIMTAB, folder, run_to_end

START, DAY = 1_767_225_600, 1440
COOLDOWNS = ["--vary", "targets.api.cooldown.reduce=0s,5m,15m,30m"]
# The rule, the target's model, and the flags that make 50 values.
CASES = {
    "each": (
        "{metric: jobs_waiting, track: {each: 10}, target: api}",
        ", model: {demand: jobs_added, each: 12, per: 1m, backlog: jobs_waiting}",
        ["--vary", "rules.r.track.each=1..50", "--wait", "5m"],
    ),
    "average": (
        "{metric: cpu, aggregate: average, track: {average: 0.7}, target: api}",
        ", model: {demand: jobs_added, each: 12, utilization: cpu}",
        ["--vary", "rules.r.track.average=0.41..0.9:0.01"],
    ),
    "serve": (
        "{metric: jobs_added, track: {each: 12, serve: 99%}, target: api}",
        "",
        ["--vary", "rules.r.track.serve=95%..99.9%:0.1%"],
    ),
}


def demand() -> str:
    """A daily wave with noise."""
    noise = random.Random(1)
    waves = (300 - 200 * math.cos(2 * math.pi * minute / DAY) for minute in range(14 * DAY))
    rows = (f"{START + 60 * minute},{wave * noise.uniform(0.85, 1.15):.0f}\n" for minute, wave in enumerate(waves))
    return "time,jobs_added\n" + "".join(rows)


def policy(rule: str, model: str) -> str:
    return f"rules: {{r: {rule}}}\ntargets: {{api: {{min: 1, max: 200, startup: 2m{model}}}}}\n"


def grid() -> None:
    for name, (rule, model, flags) in CASES.items():
        with folder({"p.yaml": policy(rule, model), "d.csv": demand()}) as where:
            command = [TRIMTAB, "tune", "p.yaml", "--data", "d.csv", "--serve", "99%", *flags, *COOLDOWNS]
            cpu, mib = run_to_end(where, *command)
        print(f"trimtab, `{name}`, 200 settings on 14 days: {cpu:.2f} CPU s, {mib:.0f} MiB")
