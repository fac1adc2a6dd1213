#!/usr/bin/env python3
"""Runs benchmarks on Linux. docs/performance.md says what they need and what they gave."""

import argparse
from collections.abc import Callable

import features
import growth
import inputs
import replays
import ticks
import tracking
import traffic
import tuning

BENCHMARKS: dict[str, Callable[[], None]] = {
    "wide": lambda: ticks.compare(ticks.wide(100_000)),
    "many": lambda: ticks.compare(ticks.many(10_000)),
    "scripted": lambda: ticks.compare(ticks.Work(100_000, ["load"], is_scripted=True)),
    "wider": lambda: ticks.trimtab(ticks.wide(1_000_000)),
    "more": lambda: ticks.trimtab(ticks.many(100_000)),
    "replay": replays.month,
    "longer": replays.growth,
    "tracking": tracking.against_the_hpa,
    "tune": tuning.grid,
    "write": traffic.remote_write,
    "inputs": inputs.each,
    "tickets": traffic.tickets,
    "churn": traffic.churn,
    "features": features.each,
    "commands": growth.commands,
    "hosts": growth.hosts,
    "restarts": growth.restarts,
    "crowds": growth.crowds,
    "backlog": growth.backlog,
}

if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("names", nargs="+", choices=[*BENCHMARKS, "all"])
    names = parser.parse_args().names
    for name in BENCHMARKS if "all" in names else names:
        print(f"# {name}")
        BENCHMARKS[name]()
