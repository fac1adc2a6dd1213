"""The idle capacity of `serve`, over that of the HPA's algorithm at the target that gives the same service."""

import csv
import os
import re
import statistics
import subprocess
from collections.abc import Iterator
from concurrent.futures import ProcessPoolExecutor
from dataclasses import dataclass
from datetime import datetime
from itertools import repeat
from pathlib import Path

import traces
from harness import TRIMTAB, folder

START = int(traces.START.timestamp())
SCORED = 14 * traces.DAY
MEAN_UNITS = 20
SEEDS = range(901, 904)
# The goal in percent, and the startup in minutes.
SETTINGS = [(99.0, 5), (95.0, 5), (99.5, 5), (99.9, 5), (99.0, 1), (99.0, 15)]
# No trace should be beyond these.
WORST_RATIO, MOST_SPENT = 1.1, 1.25


@dataclass
class Service:
    unserved: float
    idle: float
    changes: float


@dataclass
class Score:
    ratio: float
    # The unserved demand, as a part of what the goal allows.
    spent: float
    changes: float
    hpa_changes: float


def replay(where: Path, track: dict[str, object], startup: int) -> Service:
    """Over the third week."""
    target = {"min": 1, "max": 5000, "initial": MEAN_UNITS, "startup": f"{startup}m"}
    model = {"demand": "demand", "each": 1}
    rule = {"metric": "demand", "track": track, "target": "web"}
    with folder({"p.yaml": {"rules": {"load": rule}, "targets": {"web": target | {"model": model}}}}) as policies:
        command = [TRIMTAB, "replay", str(policies), "--data", "d.csv", "--from", str(START + 60 * SCORED)]
        summary = subprocess.run(command, cwd=where, check=True, capture_output=True, text=True).stdout
    figures = dict(re.findall(r"^  (idle|demand served|changes) +([\d.]+)", summary, re.MULTILINE))
    return Service(1 - float(figures["demand served"]) / 100, float(figures["idle"]), float(figures["changes"]) / 7)


def matching_hpa(where: Path, unserved: float, startup: int) -> Service:
    """At the highest target of utilization that leaves no more unserved."""
    low, high = 0.05, 2.0
    for _ in range(12):
        middle = (low + high) / 2
        if replay(where, {"each": middle}, startup).unserved <= unserved:
            low = middle
        else:
            high = middle
    return replay(where, {"each": low}, startup)


def score(demand: list[float], serve: float, startup: int) -> Score:
    scale = MEAN_UNITS / statistics.fmean(demand[SCORED:])
    rows = "".join(f"{START + 60 * minute},{value * scale}\n" for minute, value in enumerate(demand))
    with folder({"d.csv": "time,demand\n" + rows}) as where:
        own = replay(where, {"each": 1, "serve": f"{serve}%"}, startup)
        hpa = matching_hpa(where, own.unserved, startup)
    return Score(own.idle / hpa.idle, own.unserved / (1 - serve / 100), own.changes, hpa.changes)


def recorded(path: Path) -> list[float]:
    """Its first three weeks by the minute, with each value held until the next."""
    rows = list(csv.reader(path.read_text().splitlines()))[1:]
    step = round((datetime.fromisoformat(rows[1][0]) - datetime.fromisoformat(rows[0][0])).total_seconds() / 60)
    return [float(value) for _, value in rows for _ in range(step)][: traces.MINUTES]


def loads() -> Iterator[tuple[str, list[float]]]:
    for path in sorted(Path(os.environ["TRIMTAB_DATASETS"], "demand").glob("*.csv")):
        yield path.stem, recorded(path)
    for shape in traces.SHAPES:
        for seed in SEEDS:
            yield shape, traces.generate(shape, seed)


def report(name: str, scores: list[Score]) -> None:
    ratios, spent = [one.ratio for one in scores], [one.spent for one in scores]
    changes = statistics.fmean(one.changes for one in scores), statistics.fmean(one.hpa_changes for one in scores)
    print(
        f"{name:24} idle ratio {statistics.geometric_mean(ratios):.2f}, at worst {max(ratios):.2f}"
        f" ({sum(ratio > WORST_RATIO for ratio in ratios)} of {len(scores)} over {WORST_RATIO});"
        f" allowance spent at most {max(spent):.2f} ({sum(part > MOST_SPENT for part in spent)} over {MOST_SPENT});"
        f" changes a day {changes[0]:.0f}, HPA {changes[1]:.0f}"
    )


def against_the_hpa() -> None:
    names, demands = zip(*loads(), strict=True)
    with ProcessPoolExecutor() as pool:
        for serve, startup in SETTINGS:
            scores = list(pool.map(score, demands, repeat(serve), repeat(startup)))
            report(f"{serve}%, startup {startup}m", scores)
            for shape in dict.fromkeys(names):
                own = [one for name, one in zip(names, scores, strict=True) if name == shape]
                misses = any(one.ratio > WORST_RATIO or one.spent > MOST_SPENT for one in own)
                if misses or (serve, startup) == SETTINGS[0]:
                    report(f"  {shape}", own)
