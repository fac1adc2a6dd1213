"""The cost of a tick, a reload and a scrape of /metrics, in Trimtab and its peers, on the same series and rules."""

import statistics
import time
from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path

from harness import Server, exporter, folder, host, seconds, serve

TICK, WARM_TICKS, TICKS = 5, 10, 8


@dataclass
class Work:
    """Add/reduce pairs over queues, of which one in twenty is high and one in twenty low."""

    queues: int
    selectors: list[str]
    is_scripted: bool = False
    flags: str = ""

    def pages(self) -> list[bytes]:
        def lines(queue: int, turn: int) -> str:
            labels = f'{{queue="q{queue}",zone="z{queue % 4}"}}'
            depth = [25, 5, 14][min(queue % 20, 2)] + hash((queue, turn)) % 3 - 1
            return f"depth{labels} {depth}\n" + (f"workers{labels} 1\n" if self.is_scripted else "")

        return ["".join(lines(queue, turn) for queue in range(self.queues)).encode() for turn in range(3)]

    def policy(self, target: str) -> object:
        add = {"margin": "+2", "above": "19 + workers" if self.is_scripted else 20, "frequency": 4}
        reduce = {"margin": "-5%", "below": 10, "frequency": 5}
        pair = {"function": "average", "window": "25s", "every": "5s", "add": add, "reduce": reduce}
        return {
            "sources": {"queues": {"scrape": [f"http://{target}/metrics"], "every": "5s"}},
            "metrics": {"load": {"expr": "depth / max(workers, 1)"}} if self.is_scripted else {},
            "rules": {f"pair{n}": {"metric": selector, **pair} for n, selector in enumerate(self.selectors)},
        }

    def peer_files(self, target: str) -> dict[str, object]:
        rules = [{"record": "load", "expr": "depth / clamp_min(workers, 1)"}] if self.is_scripted else []
        for n, selector in enumerate(self.selectors):
            average, limit = f"avg_over_time({selector}[25s])", "19 + workers" if self.is_scripted else "20"
            rules.append({"alert": f"Add{n}", "expr": f"{average} + 2 > {limit}", "for": "15s"})
            rules.append({"alert": f"Reduce{n}", "expr": f"{average} * 0.95 < 10", "for": "20s"})
        job = {"job_name": "queues", "static_configs": [{"targets": [target]}]}
        scrape = {"global": {"scrape_interval": "5s"}, "scrape_configs": [job]}
        return {
            "rules.yml": {"groups": [{"name": "pairs", "interval": "5s", "rules": rules}]},
            "scrape.yml": scrape,
            "prometheus.yml": {**scrape, "rule_files": ["rules.yml"]},
        }


def wide(queues: int, flags: str = "") -> Work:
    return Work(queues, ["depth"], flags=flags)


def many(rules: int) -> Work:
    return Work(rules, [f'depth{{queue="q{n}"}}' for n in range(rules)])


def measure(name: str, work: Work, servers: list[Server], found: Callable[[], float]) -> None:
    time.sleep(WARM_TICKS * TICK)
    before = sum(server.cpu() for server in servers)
    time.sleep(TICKS * TICK)
    cpu, mib = (sum(server.cpu() for server in servers) - before) / TICKS, sum(server.mib() for server in servers)
    print(f"{name}: {cpu * 1000:.1f} ms of CPU a tick, {mib:.0f} MiB, found {found():.0f} of {work.queues // 10}")


def reload(name: str, server: Server, file: Path) -> None:
    original = file.read_text()

    def after_edit(seconds_of_window: int) -> float:
        file.write_text(original.replace("25s", f"{seconds_of_window}s", 1))
        return seconds(lambda: server.ask("/-/reload", b""))

    print(f"{name}: reload in {statistics.median(map(after_edit, [26, 27, 28])):.2f} s")


def trimtab(work: Work) -> None:
    with exporter(work.pages()) as target, host(work.policy(target), work.flags) as (server, file):

        def found() -> int:
            page = server.ask("/metrics").splitlines()
            return sum(line.startswith("trimtab_rule_requests_total{") and not line.endswith(" 0") for line in page)

        measure("trimtab", work, [server], found)
        scrape = statistics.median(seconds(lambda: server.ask("/metrics")) for _ in range(3))
        print(f"trimtab: /metrics in {scrape:.2f} s, {len(server.ask('/metrics')) / 1e6:.1f} MB")
        reload("trimtab", server, file)
        print(f"trimtab: {server.total('trimtab_ticks_missed_total'):.0f} ticks missed")


def prometheus(work: Work) -> None:
    command = "prometheus --config.file=prometheus.yml --storage.tsdb.path=data --web.listen-address=ADDRESS"
    with (
        exporter(work.pages()) as target,
        folder(work.peer_files(target)) as where,
        serve(where, f"{command} --web.enable-lifecycle") as server,
    ):
        measure("prometheus", work, [server], lambda: server.ask("/api/v1/alerts").count('"firing"'))
        reload("prometheus", server, where / "rules.yml")


def victoria(work: Work) -> None:
    database = (
        "victoria-metrics -httpListenAddr=ADDRESS -storageDataPath=data -promscrape.config=scrape.yml"
        " -promscrape.maxScrapeSize=1GB -search.latencyOffset=1s -search.maxUniqueTimeseries=10000000"
    )
    rules = "vmalert -httpListenAddr=ADDRESS -rule=rules.yml -datasource.url=http://{} -notifier.url=http://{}"
    with (
        exporter(work.pages()) as target,
        folder(work.peer_files(target)) as where,
        serve(where, database, "/health") as store,
        serve(where, rules.format(store.address, target), "/health") as alerts,
    ):
        measure("victoriametrics", work, [store, alerts], lambda: alerts.total("vmalert_alerts_firing"))


def compare(work: Work) -> None:
    for system in [trimtab, prometheus] if work.is_scripted else [trimtab, prometheus, victoria]:
        system(work)
