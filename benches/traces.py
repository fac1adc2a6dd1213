#!/usr/bin/env python3
"""Seeded traces of demand, three weeks of minutes each, for scoring tracking rules.

A seed draws the shape's parameters as well as its noise, so two seeds of one shape are different services.
"""

import argparse
import math
import random
from collections.abc import Callable
from datetime import datetime, timedelta
from pathlib import Path

HOUR = 60
DAY = 24 * HOUR
MINUTES = 21 * DAY
START = datetime.fromisoformat("2026-01-05T00:00:00Z")

Trace = list[float]


def daily(rng: random.Random) -> Trace:
    """A wave around 1 with a peak at any hour, and a second harmonic."""
    swing, phase, second = rng.uniform(0.3, 0.7), rng.uniform(0, math.tau), rng.uniform(0, math.tau)
    angles = (math.tau * t / DAY for t in range(MINUTES))
    return [1 + swing * (math.sin(angle + phase) + 0.3 * math.sin(2 * angle + second)) for angle in angles]


def wander(rng: random.Random, spread: float, minutes: float) -> Trace:
    """A factor around 1 whose logarithm has this spread, and forgets over these minutes."""
    kept = math.exp(-1 / minutes)
    shock, value = spread * math.sqrt(1 - kept * kept), rng.gauss(0, spread)
    return [math.exp(value := kept * value + rng.gauss(0, shock)) for _ in range(MINUTES)]


def noisy(rng: random.Random, trace: Trace) -> Trace:
    """Adds a slow drift, a quick one, and the noise of counting arrivals."""
    slow, quick = wander(rng, rng.uniform(0.02, 0.08), 8 * HOUR), wander(rng, rng.uniform(0.005, 0.04), 10)
    counting = math.exp(rng.uniform(math.log(0.01), math.log(0.1)))
    means = (value * a * b for value, a, b in zip(trace, slow, quick, strict=True))
    return [max(0.0, rng.gauss(mean, counting * math.sqrt(mean))) for mean in means]


def arrivals(rng: random.Random, each_day: float) -> list[int]:
    """The minutes of events that come at random."""
    times: list[int] = []
    time = 0.0
    while (time := time + rng.expovariate(each_day / DAY)) < MINUTES:
        times.append(int(time))
    return times


def add_surge(trace: Trace, start: int, height: float, rise: float, stay: float, fall: float) -> None:
    """Climbs in an S for `rise` minutes, stays, and decays with the time constant `fall`."""
    for age in range(min(int(rise + stay + 6 * fall) + 1, MINUTES - start)):
        climbed = (1 - math.cos(math.pi * min(1, (age + 1) / rise))) / 2
        trace[start + age] += height * climbed * math.exp(-max(0, age - rise - stay) / fall)


def smooth(rng: random.Random) -> Trace:
    return noisy(rng, daily(rng))


def growing(rng: random.Random) -> Trace:
    growth = rng.uniform(2, 8)
    return noisy(rng, [value * growth ** (t / MINUTES) for t, value in enumerate(daily(rng))])


def office(rng: random.Random) -> Trace:
    """Busy in working hours, in any time zone, and quiet at the weekend."""
    zone, ramp, weekend = rng.randrange(-8, 10) * HOUR, rng.uniform(8, 40), rng.uniform(0, 0.3)

    def load(t: int) -> float:
        day, minute = divmod(t + zone, DAY)
        working = (math.tanh((minute - 8.5 * HOUR) / ramp) - math.tanh((minute - 17.5 * HOUR) / (2 * ramp))) / 2
        return 0.3 + 2 * max(0, working) * (weekend if day % 7 >= 5 else 1)

    return noisy(rng, [load(t) for t in range(MINUTES)])


def surges(rng: random.Random, shortest_rise: float, longest_rise: float) -> Trace:
    """A few events a week, each up to ten times the usual load."""
    trace = daily(rng)
    for start in arrivals(rng, rng.uniform(0.4, 1.5)):
        rise = rng.uniform(shortest_rise, longest_rise)
        add_surge(trace, start, rng.uniform(2, 9), rise, rng.uniform(0, 100), rng.uniform(10, 60))
    return noisy(rng, trace)


def steep_surges(rng: random.Random) -> Trace:
    return surges(rng, 2, 15)


def gradual_surges(rng: random.Random) -> Trace:
    return surges(rng, 25, 120)


def spiky(rng: random.Random) -> Trace:
    """Many spikes of a few minutes, with heights from a Pareto distribution."""
    trace, tail = daily(rng), rng.uniform(1.5, 2.5)
    for start in arrivals(rng, rng.uniform(5, 30)):
        add_surge(trace, start, min(30, 0.5 * rng.paretovariate(tail)), 1, rng.uniform(0, 3), rng.uniform(0.5, 5))
    return noisy(rng, trace)


def mentions(rng: random.Random) -> Trace:
    """Noisy counts over five minutes, with heavy-tailed bursts that echo, as of a name in social media."""
    trace = [a * b for a, b in zip(daily(rng), wander(rng, 0.25, 3 * HOUR), strict=True)]
    for start in arrivals(rng, rng.uniform(1, 5)):
        height = min(40, rng.paretovariate(1.4))
        add_surge(trace, start, height, rng.uniform(1, 12), 0, rng.uniform(2, 15))
        add_surge(trace, start, height / 8, 10, 0, rng.uniform(20, 120))
    spread = rng.uniform(0.15, 0.45)
    counts = [sum(trace[t : t + 5]) / 5 * rng.lognormvariate(0, spread) for t in range(0, MINUTES, 5)]
    return [count for count in counts for _ in range(5)]


def idle_nights(rng: random.Random) -> Trace:
    cut = rng.uniform(0.8, 1.1)
    return noisy(rng, [4 * max(0, value - cut) for value in daily(rng)])


def outages(rng: random.Random) -> Trace:
    """No demand for up to three hours, and then a wave of retries."""
    trace = daily(rng)
    for start in arrivals(rng, 0.5):
        end = min(start + rng.randrange(10, 3 * HOUR), MINUTES - 1)
        trace[start:end] = [0.0] * (end - start)
        add_surge(trace, end, rng.uniform(0, 0.7), 1, 0, 10)
    return noisy(rng, trace)


def batches(rng: random.Random) -> Trace:
    """Jobs that start sharply at the same times of each day."""
    trace = daily(rng)
    for _ in range(rng.randint(1, 4)):
        minute, height, length = rng.randrange(0, DAY, 15), rng.uniform(1, 4), rng.uniform(10, 90)
        for start in range(minute, MINUTES, DAY):
            add_surge(trace, start, height * rng.uniform(0.85, 1.15), 1, length * rng.uniform(0.9, 1.1), 1)
    return noisy(rng, trace)


def cron(rng: random.Random) -> Trace:
    """A short job once or twice an hour."""
    trace, height, length = daily(rng), rng.uniform(0.5, 2), rng.uniform(1, 8)
    for start in range(rng.randrange(30), MINUTES, rng.choice([30, 60])):
        add_surge(trace, start, height * rng.uniform(0.8, 1.2), 1, length, 0.5)
    return noisy(rng, trace)


def random_walk(rng: random.Random) -> Trace:
    return noisy(rng, wander(rng, rng.uniform(0.3, 0.7), rng.uniform(0.2, 2) * DAY))


def level_shift(rng: random.Random) -> Trace:
    """Demand jumps or drops for good, once in the second week and once in the third."""
    trace = daily(rng)
    for week in (1, 2):
        start, factor = (7 * week * DAY) + rng.randrange(6 * DAY), rng.uniform(1.5, 3) ** rng.choice([-1, 1])
        trace[start:] = [value * factor for value in trace[start:]]
    return noisy(rng, trace)


def matches(rng: random.Random) -> Trace:
    """A tournament: on most days a match or two at set hours, each with its own audience, which peaks at the end."""
    trace, first, growth = daily(rng), rng.randrange(0, DAY, 30), rng.uniform(1, 2.5)
    for day in range(rng.randrange(10) * DAY, MINUTES, DAY):
        for start in rng.sample([day + first, day + first + 3 * HOUR, day + first + 6 * HOUR], rng.randint(0, 2)):
            height = min(12, rng.lognormvariate(0.8, 0.6) * growth ** (day / MINUTES))
            add_surge(trace, start, height, rng.uniform(20, 60), 100, rng.uniform(15, 40))
            add_surge(trace, start + 125, height * rng.uniform(0, 0.6), rng.uniform(3, 15), 0, 10)
    return noisy(rng, trace)


def count(rng: random.Random, mean: float) -> float:
    """A Poisson count, or for a large mean its normal approximation."""
    if mean > 30:
        return max(0, round(rng.gauss(mean, math.sqrt(mean))))
    arrived, time = 0, rng.expovariate(1)
    while time < mean:
        arrived, time = arrived + 1, time + rng.expovariate(1)
    return arrived


def rare_mentions(rng: random.Random) -> Trace:
    """Small counts over five minutes, in which each mention draws more, and news now and then draws many."""
    usual, echo, news = math.exp(rng.uniform(0, 3)), rng.uniform(0.2, 0.6), [0.0] * MINUTES
    for start in arrivals(rng, rng.uniform(0.5, 3)):
        add_surge(news, start, min(30, rng.paretovariate(1.3)), rng.uniform(1, 10), 0, rng.uniform(2, 20))
    rates = [a * b + c for a, b, c in zip(daily(rng), wander(rng, 0.3, 4 * HOUR), news, strict=True)]
    counts = [usual]
    for rate in rates[::5]:
        counts.append(count(rng, ((1 - echo) * usual * rate + echo * counts[-1]) * rng.lognormvariate(0, 0.2)))
    return [value / usual for value in counts[1:] for _ in range(5)]


def functions(rng: random.Random) -> Trace:
    """Serverless calls: a steady part, timers, and tenants that start and stop at once."""
    trace = [0.5 + 0.5 * value for value in daily(rng)]
    for period in rng.sample([5, 10, 15, HOUR, 6 * HOUR], 2):
        height = rng.uniform(0.1, 0.8)
        for start in range(0, MINUTES, period):
            trace[start] += height
    for _ in range(rng.randint(2, 5)):
        height, length = rng.lognormvariate(-0.7, 0.7), rng.uniform(3, 60)
        for start in arrivals(rng, rng.uniform(0.5, 6)):
            add_surge(trace, start, height * rng.lognormvariate(0, 0.3), 1, rng.expovariate(1 / length), 0.5)
    return noisy(rng, trace)


def rides(rng: random.Random) -> Trace:
    """Totals over half an hour, with two rush hours, late weekends, deep nights and a holiday or two."""
    holidays, night = rng.sample(range(21), 2), rng.uniform(0.05, 0.3)
    weekday = [(8.5, 1.3, rng.uniform(0.6, 1.2)), (13, 3, 0.8), (19.5, 2.5, rng.uniform(1, 1.5))]
    weekend = [(0.5, 2, rng.uniform(0.5, 1.2)), (13.5, 3, 1.0), (20, 2.5, 1.0)]
    trace = [night] * MINUTES
    for day in range(21):
        for hour, width, height in weekend if day % 7 >= 5 or day in holidays else weekday:
            middle = day * DAY + int(hour * HOUR)
            for t in range(max(0, middle - 12 * HOUR), min(MINUTES, middle + 12 * HOUR)):
                trace[t] += height * math.exp(-(((t - middle) / (width * HOUR)) ** 2) / 2)
    trace = noisy(rng, trace)
    return [total / 30 for t in range(0, MINUTES, 30) for total in [sum(trace[t : t + 30])] * 30]


def brownouts(rng: random.Random) -> Trace:
    """Clumps of web requests, of which most or all are lost now and then, for minutes or for hours."""
    trace = [a * b for a, b in zip(daily(rng), wander(rng, rng.uniform(0.1, 0.3), 1.5), strict=True)]
    for start in arrivals(rng, rng.uniform(0.3, 2)):
        end, left = start + round(rng.lognormvariate(2.7, 1.2)), max(0, rng.uniform(-0.2, 0.3))
        trace[start:end] = [value * left for value in trace[start:end]]
    return noisy(rng, trace)


SHAPES: dict[str, Callable[[random.Random], Trace]] = {
    shape.__name__: shape
    for shape in (
        smooth,
        growing,
        office,
        steep_surges,
        gradual_surges,
        spiky,
        mentions,
        idle_nights,
        outages,
        batches,
        cron,
        random_walk,
        level_shift,
        matches,
        rare_mentions,
        functions,
        rides,
        brownouts,
    )
}


def generate(shape: str, seed: int) -> list[float]:
    """Demand for each minute of 21 days, of the order of 100."""
    return [100 * value for value in SHAPES[shape](random.Random(f"{shape} {seed}"))]


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("folder", type=Path, help="where to write SHAPE-SEED.csv")
    parser.add_argument("--seeds", type=int, nargs="+", default=[1])
    parser.add_argument("--shapes", nargs="+", choices=list(SHAPES), default=list(SHAPES))
    args = parser.parse_args()
    args.folder.mkdir(parents=True, exist_ok=True)
    times = [f"{START + timedelta(minutes=t):%Y-%m-%d %H:%M:%S}" for t in range(MINUTES)]
    for shape in args.shapes:
        for seed in args.seeds:
            rows = (f"{time},{value:.3f}\n" for time, value in zip(times, generate(shape, seed), strict=True))
            (args.folder / f"{shape}-{seed}.csv").write_text("time,value\n" + "".join(rows))


if __name__ == "__main__":
    main()
