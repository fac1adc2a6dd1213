"""How long each command, request and page of the console takes, for few queues and for many."""

import json
import math
import os
import statistics
import subprocess
import time
from collections.abc import Callable, Iterator
from functools import partial
from pathlib import Path

from harness import TRIMTAB, Server, exporter, folder, seconds, serve

SIZES = 100, 2_000, 20_000
MONDAY, WARM_SECONDS, ROUNDS = 1_767_571_200, 20, 3
Steps = dict[str, Callable[[], object]]
Timings = Iterator[tuple[str, float]]

POLICY = """
metrics:
  load: {expr: "depth / max(workers, 1)"}
rules:
  busy:    {metric: load, function: p95, window: 10s, every: 2s, add: {above: 20}, reduce: {below: 4}, target: crew}
  backlog: {metric: depth, every: 2s, track: {each: 10}, target: crew}
  demand:  {metric: depth, aggregate: sum, by: [zone], every: 2s, track: {each: 100, serve: 99%}, target: zones}
  asks:    {metric: depth, every: 2s, add: {above: 85, frequency: 3}}
targets:
  crew:  {by: [queue], min: 1, max: 20, initial: 2}
  zones: {by: [zone], min: 1, max: 100000, initial: 2}
watchdogs:
  stuck: {depth: depth, processed: done, capacity: 100, every: 2s}
alerts:
  deep: {when: depth > 80, every: 2s}
pools:
  db: {slots: {low: 5}, per: [queue], lease: 1h}
"""

ON_A_HOST = [
    ["status"],
    ["explain crew", "explain crew --label queue=q7 --inputs", "explain stuck", "explain load", "explain db"],
    ["explain crew --label queue=q7 --at 5s", "eval load*100 --url URL"],
    ["set crew 9 --for 1h --label queue=q7", "pause crew", "resume crew"],
    ["silence deep --for 1h", "unsilence deep"],
    ["exec --pool db --label queue=q7 -- true", "changes"],
]

REQUESTS = [
    "/metrics",
    "/api/v1/status",
    "/api/v1/targets/crew?queue=q7",
    "/api/v1/watchdogs/stuck/health?queue=absent",
    "/api/v1/decisions?label=queue=q7",
    "/console/views/overview",
    "/console/views/overview?search=q7",
    "/console/views/target?name=crew",
    "/console/views/target?name=crew&label=queue=q7",
    "/console/views/rule?name=busy&label=queue=q7",
    "/console/views/watchdog?name=stuck",
    "/console/views/pool?name=db",
    "/console/views/decisions?search=q7",
    "/console/views/routes",
    "/console/views/new?metric=depth&add.threshold=50",
]

IMPORT = "import hpas.yaml --prometheus http://prometheus.invalid"
OFFLINE = [
    "replay p.yaml --data d.csv",
    "replay p.yaml --data d.csv --format json",
    "replay p.yaml --data d.csv --against old.yaml",
    "replay p.yaml --data d.csv --report report.html",
    IMPORT,
    "check imported.yaml",
    "routes imported.yaml",
]


def samples(size: int, turn: int) -> Iterator[tuple[str, int, int]]:
    """Each queue has a wave of its own."""
    for queue in range(size):
        yield "depth", queue, round(50 + 40 * math.sin(queue + turn / 3))
        yield "workers", queue, 1 + queue % 7
        yield "done", queue, 50 * turn


def page(size: int, turn: int) -> bytes:
    lines = (f'{metric}{{queue="q{n}",zone="z{n % 4}"}} {value}\n' for metric, n, value in samples(size, turn))
    return "".join(lines).encode()


def recording(size: int) -> str:
    rows = (
        f"{MONDAY + 2 * turn},{metric},q{n},z{n % 4},{value}\n"
        for turn in range(20)
        for metric, n, value in samples(size, turn)
    )
    return "time,metric,queue,zone,value\n" + "".join(rows)


def hpa(n: int) -> str:
    cpu = {"name": "cpu", "target": {"type": "Utilization", "averageUtilization": 70}}
    spec = {
        "scaleTargetRef": {"apiVersion": "apps/v1", "kind": "Deployment", "name": f"web{n}"},
        "maxReplicas": 20,
        "metrics": [{"type": "Resource", "resource": cpu}],
    }
    kind = {"apiVersion": "autoscaling/v2", "kind": "HorizontalPodAutoscaler"}
    return json.dumps({**kind, "metadata": {"name": f"web{n}", "namespace": "shop"}, "spec": spec})


def run(where: Path, command: str, url: str | None = None) -> bytes:
    variables = {**os.environ, "TRIMTAB_URL": url} if url else None
    done = subprocess.run([TRIMTAB, *command.split()], cwd=where, env=variables, capture_output=True, check=False)
    if done.returncode != 0:
        raise SystemExit(f"trimtab {command}: {done.stderr.decode()[-2000:]}")
    return done.stdout


def medians(steps: Steps) -> Timings:
    """The steps run in turn, since one may undo another."""
    rounds = [[seconds(step) for step in steps.values()] for _ in range(ROUNDS)]
    return zip(steps, map(statistics.median, zip(*rounds, strict=True)), strict=True)


def queue_jobs(server: Server, count: int) -> None:
    for n in range(count):
        ticket = {"job": f"j{n}", "labels": {"queue": f"q{n % 5}"}}
        server.ask("/api/v1/pools/db/tickets", json.dumps(ticket).encode(), {"Content-Type": "application/json"})


def on_a_host(size: int) -> Timings:
    with exporter([page(size, turn) for turn in range(40)]) as address:
        source = {"sources": {"s": {"scrape": [f"http://{address}"], "every": "2s"}}}
        with (
            folder({"policies/p.yaml": POLICY, "policies/s.yaml": source}) as where,
            serve(where, "trimtab run --listen ADDRESS") as server,
        ):
            queue_jobs(server, size // 10)
            time.sleep(WARM_SECONDS)
            url = f"http://{server.address}"
            for commands in ON_A_HOST:
                steps: Steps = {command: partial(run, where, command.replace("URL", url), url) for command in commands}
                yield from medians(steps)
            yield from medians({path: partial(server.ask, path) for path in REQUESTS})


def offline(size: int) -> Timings:
    files: dict[str, object] = {
        "p.yaml": POLICY,
        "old.yaml": POLICY.replace("above: 20", "above: 25"),
        "d.csv": recording(size),
        "hpas.yaml": "\n---\n".join(map(hpa, range(size // 10))),
    }
    with folder(files) as where:
        (where / "imported.yaml").write_bytes(run(where, IMPORT))
        yield from medians({command: partial(run, where, command) for command in OFFLINE})


def each() -> None:
    print("milliseconds, for queues:", *SIZES)
    for measure in on_a_host, offline:
        columns = [dict(measure(size)) for size in SIZES]
        for name in columns[0]:
            print(f"{name:55}", *(f"{column[name] * 1000:7.0f}" for column in columns), flush=True)
