"""What a command or a host costs at a size, and at ten times that. No figure should grow much more than tenfold."""

import re
import time
from collections.abc import Callable, Mapping
from dataclasses import dataclass
from pathlib import Path

from harness import TRIMTAB, Server, exporter, folder, run_to_end, serve

Files = dict[str, object]

MONDAY = 1_767_571_200
EVERY, WARM_TICKS, TICKS = 2, 3, 3
POLICY = "policies/p.yaml"
RUN = "trimtab run --listen ADDRESS"


def each(count: int, prefix: str, make: Callable[[int], object]) -> dict[str, object]:
    return {f"{prefix}{n}": make(n) for n in range(count)}


def queue(n: int) -> str:
    return f'depth{{queue="q{n}"}}'


def queue_pattern(n: int) -> str:
    return f'depth{{queue=~"q{n}(-[a-z]+)?"}}'


def rule(metric: str, **keys: object) -> dict[str, object]:
    return {"metric": metric, "every": f"{EVERY}s", "add": {"above": 50}, "reduce": {"below": 2}, **keys}


def target(**keys: object) -> dict[str, object]:
    return {"min": 1, "max": 20, "initial": 2, **keys}


def team_files(count: int) -> Files:
    """Each team has a script, and a target with two rules."""
    files: Files = {}
    for n in range(count):
        scripted = rule(f"load{n}", target="workers", add={"above": "limit(capacity)"})
        rules = {"scripted": scripted, "plain": rule(f"load{n}", target="workers")}
        files[f"teams/t{n}/p.yaml"] = {"rules": rules, "targets": {"workers": target()}}
        files[f"teams/t{n}/s.rhai"] = f"fn limit(units) {{ units * {n + 20} }}"
    return files


def recording(series: list[tuple[str, str]]) -> str:
    rows = [f"{MONDAY + EVERY * tick},{metric},{name},10\n" for tick in range(5) for metric, name in series]
    return "time,metric,queue,value\n" + "".join(rows)


def replay_of_streams(size: int) -> Files:
    rules = each(size * 5, "r", lambda n: rule(f"load{n}", stream=f"s{n // 5}"))
    return {POLICY: {"rules": rules}, "data.csv": recording([(f"load{n}", "") for n in range(size * 5)])}


def replay_of_patterns(size: int) -> Files:
    rules = each(size, "r", lambda n: rule(queue_pattern(n), target="workers"))
    return {
        POLICY: {"rules": rules, "targets": {"workers": target(by=["queue"])}},
        "data.csv": recording([("depth", f"q{n}") for n in range(size)]),
    }


def targets_with_tests(size: int) -> Files:
    def test(n: int) -> object:
        adds = [{"at": "0s", "target": f"t{n}", "event": "add"}]
        return {"policies": [f"t{n}"], "series": {f"load{n}": "90 10x5"}, "interval": "2s", "decisions": adds}

    rules = each(size, "r", lambda n: rule(f"load{n}", target=f"t{n}"))
    return {
        POLICY: {"rules": rules, "targets": each(size, "t", lambda _: target())},
        "policies/p.test.yaml": {"tests": each(size, "adds ", test)},
    }


def teams_with_tests(size: int) -> Files:
    def tests(n: int) -> object:
        return {"tests": {"rests": {"series": {f"load{n}": "10x5"}, "interval": "2s", "decisions": []}}}

    return {POLICY: {}, **team_files(size), **{f"teams/t{n}/p.test.yaml": tests(n) for n in range(size)}}


def definitions(size: int) -> Files:
    rules = each(size, "r", lambda n: rule(f"sum{n}", function=f"f{n}", add={"above": f"Limit{n} + load{n}"}))
    sections = {
        "parameters": each(size, "Limit", lambda n: 50 + n),
        "functions": each(size, "f", lambda n: f"values.len() + {n}"),
        "metrics": each(size, "sum", lambda n: {"metric": f"depth{n}", "aggregate": "sum"}),
    }
    return {POLICY: {**sections, "rules": rules}}


def models(size: int) -> Files:
    def modelled(n: int) -> object:
        return target(model={"demand": f"load{n}", "each": 10, "utilization": f"busy{n}"})

    sides = {"add": {"above": 0.8}, "reduce": {"below": 0.3}}
    rules = each(size, "r", lambda n: rule(f"busy{n}", target=f"t{n}", **sides))
    return {
        POLICY: {"rules": rules, "targets": each(size, "t", modelled)},
        "data.csv": recording([(f"load{n}", "") for n in range(size)]),
    }


COMMANDS: dict[str, tuple[int, str, Callable[[int], Files]]] = {
    "streams": (400, "replay --data data.csv", replay_of_streams),
    "patterns": (1000, "replay --data data.csv", replay_of_patterns),
    "models": (200, "replay --data data.csv", models),
    "tests": (300, "test", targets_with_tests),
    "teams": (100, "test --teams teams", teams_with_tests),
    "definitions": (500, "check", definitions),
}


def commands(shapes: Mapping[str, tuple[int, str, Callable[[int], Files]]] = COMMANDS) -> None:
    for name, (least, command, make) in shapes.items():
        for size in least, least * 10:
            with folder(make(size)) as where:
                cpu, mib = run_to_end(where, TRIMTAB, *command.split())
            print(f"{command.split()[0]} of {size} {name}: {cpu:.2f} CPU s, {mib:.0f} MiB", flush=True)


@dataclass
class Setup:
    """The administrator's policies, further files, and the series of the page that is scraped."""

    sections: dict[str, object]
    series: list[str]
    files: Files
    pages: int = 1


def on_queues(size: int, **sections: object) -> Setup:
    return Setup(sections, [queue(n) for n in range(size)], {})


def on_loads(size: int, files: Files, **sections: object) -> Setup:
    return Setup(sections, [f"load{n}" for n in range(size)], files)


def pages(size: int, _: str) -> Setup:
    return Setup({"rules": {"r": rule("depth")}}, [queue(0)], {}, pages=size)


def streams(size: int, _: str) -> Setup:
    return on_loads(size, {}, rules=each(size, "r", lambda n: rule(f"load{n}", stream=f"s{n}")))


def metrics_and_pages(size: int, _: str) -> Setup:
    return Setup({"rules": each(size, "r", lambda n: rule(f"load{n}"))}, ["load0"], {}, pages=size)


def streams_and_pages(size: int, address: str) -> Setup:
    """Each stream keeps track of each page, so a part of its memory grows a hundredfold."""
    return Setup(streams(size, address).sections, ["load0"], {}, pages=size)


def teams(size: int, _: str) -> Setup:
    return on_loads(size, team_files(size))


def patterns(size: int, _: str) -> Setup:
    return on_queues(size, rules=each(size, "r", lambda n: rule(queue_pattern(n))))


def files(size: int, _: str) -> Setup:
    return on_loads(size, {f"policies/f{n}.yaml": {"rules": {f"r{n}": rule(f"load{n}")}} for n in range(size)})


def receivers(size: int, address: str) -> Setup:
    return on_queues(
        size,
        receivers=each(size, "hook", lambda n: {"webhook": f"http://{address}/{n}"}),
        targets=each(size, "t", lambda n: target(notify=[f"hook{n}"])),
        rules=each(size, "r", lambda n: rule(queue(n), target=f"t{n}")),
    )


def alerts(size: int, _: str) -> Setup:
    def watchdog(n: int) -> object:
        return {"depth": queue(n), "processed": f"load{n}", "capacity": 100, "every": f"{EVERY}s"}

    sections: dict[str, object] = {
        "alerts": each(size, "a", lambda n: {"when": f"load{n} > 50", "every": f"{EVERY}s"}),
        "watchdogs": each(size, "w", watchdog),
    }
    return Setup(sections, [name for n in range(size) for name in (queue(n), f"load{n}")], {})


def pools(size: int, _: str) -> Setup:
    return on_queues(
        size,
        shares=each(size, "s", lambda _: {"groups": {"a": {"min": 60}, "b": {"min": 40}}}),
        pools=each(size, "p", lambda n: {"slots": {"low": 2}, "share": f"s{n}"}),
        targets=each(size, "t", lambda n: target(pool=f"p{n}")),
        rules=each(size, "r", lambda n: rule(queue(n), target=f"t{n}")),
    )


def queries(size: int, address: str) -> Setup:
    """The exporter is no Prometheus, so each query is made and fails."""
    return on_queues(
        1,
        sources={"server": {"prometheus": f"http://{address}"}},
        metrics=each(size, "asked", lambda n: {"source": "server", "query": queue(n)}),
        rules=each(size, "r", lambda n: rule(f"asked{n}")),
    )


HOSTS: dict[str, tuple[int, Callable[[int, str], Setup]]] = {
    "pages": (200, pages),
    "streams": (100, streams),
    "metrics and as many pages": (200, metrics_and_pages),
    "streams and as many pages": (100, streams_and_pages),
    "teams": (100, teams),
    "patterns": (1000, patterns),
    "files": (500, files),
    "receivers": (300, receivers),
    "alerts": (500, alerts),
    "pools": (300, pools),
    "queries": (100, queries),
}


def cpu_of(server: Server, work: Callable[[], object]) -> float:
    before = server.cpu()
    work()
    return server.cpu() - before


def report(name: str, server: Server, where: Path) -> None:
    start = server.cpu()
    time.sleep(WARM_TICKS * EVERY)
    tick = cpu_of(server, lambda: time.sleep(TICKS * EVERY)) / TICKS
    status = dict(re.findall(r"^(\w+):\s+(\d+)", Path(f"/proc/{server.pid}/status").read_text(), re.MULTILINE))
    memory = f"{server.mib():.0f} MiB, {int(status['VmSize']) / 2**20:.1f} GiB of addresses"
    views = ["/metrics", "/api/v1/status", "/console/views/overview"]
    viewing = cpu_of(server, lambda: [server.ask(view) for view in views])

    def edit() -> None:
        (where / "policies/more.yaml").write_text("rules: {more: {metric: more, add: {above: 1}}}")
        server.ask("/-/reload", b"")

    reload, missed = cpu_of(server, edit), server.total("trimtab_ticks_missed_total")
    print(
        f"{name}: CPU s to start {start:.2f}, a tick {tick:.3f}, to view {viewing:.2f}, to reload {reload:.2f};",
        f"{memory}, {status['Threads']} threads, {missed:.0f} ticks missed",
        flush=True,
    )


def hosts(shapes: Mapping[str, tuple[int, Callable[[int, str], Setup]]] = HOSTS) -> None:
    for name, (least, make) in shapes.items():
        for size in least, least * 10:
            served = [b""]
            with exporter(served) as address:
                setup = make(size, address)
                served[0] = "".join(f"{series} 10\n" for series in setup.series).encode()
                scrape = {"scrape": [f"http://{address}/{n}" for n in range(setup.pages)], "every": f"{EVERY}s"}
                with folder(
                    {POLICY: setup.sections, "policies/s.yaml": {"sources": {"s": scrape}}, **setup.files}
                ) as where:
                    flags = "--teams teams" if (where / "teams").exists() else ""
                    with serve(where, f"{RUN} {flags}") as server:
                        report(f"{size} {name}", server, where)
                    with serve(where, f"{RUN} {flags}") as server:
                        print(f"{size} {name}: CPU s to restart {server.cpu():.2f}", flush=True)


def restarts() -> None:
    """Each stream has a window and a roster to take up, of a metric of its own and of one that all read."""
    for size in 100, 1000:
        rules = each(size, "r", lambda n: rule(f"load{n}", function="average", stream=f"s{n}"))
        rules |= each(size, "shared", lambda n: rule("depth", function="average", stream=f"s{n}"))
        series = [f"load{n}" for n in range(size)] + [queue(n) for n in range(20)]
        with folder({POLICY: {"rules": rules}}) as where:
            with serve(where, RUN) as server:
                server.ask("/api/v1/samples", "".join(f"{name} 10\n" for name in series).encode())
                time.sleep(WARM_TICKS * EVERY)
            with serve(where, RUN) as server:
                print(f"{size} streams: {server.cpu():.2f} CPU s to restart, {server.mib():.0f} MiB", flush=True)


def crowds() -> None:
    """The same requests on ever more pools, and the same messages among ever more receivers."""
    for size in 100, 1000:
        with exporter([b""]) as address:
            policy = {
                "pools": each(size, "p", lambda n: {"slots": {"low": 1000}, "share": f"s{n}"}),
                "shares": each(size, "s", lambda _: {"groups": {"a": {"min": 100}}}),
                "receivers": each(size, "hook", lambda n: {"webhook": f"http://{address}/{n}"}),
            }
            policy["pools"]["p0"] = {"slots": {"low": 1000}, "notify": ["hook0"]}
            with folder({POLICY: policy}) as where, serve(where, RUN) as server:
                before = server.cpu()
                for job in range(500):
                    server.ask(
                        "/api/v1/pools/p0/tickets", b'{"job": "j%d"}' % job, {"Content-Type": "application/json"}
                    )
                print(f"500 grants among {size} pools and receivers: {server.cpu() - before:.2f} CPU s", flush=True)


def backlog() -> None:
    """All instances of an alert fire at once, and a webhook takes the messages as fast as it can."""
    for size in 2000, 20_000:
        with exporter([b""]) as address:
            alert = {"when": "depth > 1", "every": "1s", "notify": ["hook"], "gauges": "summary"}
            policy = {"alerts": {"deep": alert}, "receivers": {"hook": {"webhook": f"http://{address}"}}}
            with folder({POLICY: policy}) as where, serve(where, RUN) as server:
                server.ask("/api/v1/samples", "".join(f"{queue(n)} 10\n" for n in range(size)).encode())
                while server.total("trimtab_delivery_backlog") == 0:
                    time.sleep(0.05)
                while server.total("trimtab_delivery_backlog") > 0:
                    time.sleep(0.5)
                print(f"{size} messages: {server.cpu():.2f} CPU s, {server.mib():.0f} MiB", flush=True)
