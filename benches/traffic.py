"""What clients ask of a host: remote write, tickets, and series and policies that never stop changing."""

import asyncio
import re
import statistics
import struct
import subprocess
import time

import cramjam

from harness import Server, host

CLIENTS, SECONDS = 64, 5


def varint(number: int) -> bytes:
    return bytes([number]) if number < 128 else bytes([number & 127 | 128]) + varint(number >> 7)


def message(number: int, content: bytes) -> bytes:
    return bytes([number << 3 | 2]) + varint(len(content)) + content


def remote_write() -> None:
    """Requests as Prometheus sends them: 2,000 series with one sample each."""
    headers = {"Content-Type": "application/x-protobuf", "Content-Encoding": "snappy"}
    rule = {"metric": "routed", "function": "average", "window": "1m", "add": {"above": 20}}
    for metric in ["routed", "unrouted"]:
        pairs = [{"__name__": metric, "instance": "a:1", "job": "q", "queue": f"q{n}"} for n in range(20_000)]
        labels = [
            b"".join(message(1, message(1, k.encode()) + message(2, v.encode())) for k, v in p.items()) for p in pairs
        ]
        with host({"rules": {"r": rule}}) as (server, _):
            before, rounds = server.cpu(), 200
            for _round in range(rounds):
                sample = message(2, struct.pack("<Bd", 9, 14.0) + b"\x10" + varint(time.time_ns() // 10**6))
                for start in range(0, len(labels), 2000):
                    body = b"".join([message(1, series + sample) for series in labels[start : start + 2000]])
                    server.ask("/api/v1/write", bytes(cramjam.snappy.compress_raw(body)), headers)
            time.sleep(1)
            rate, dropped = (
                rounds * len(labels) / (server.cpu() - before),
                server.total("trimtab_stream_dropped_samples_total"),
            )
            print(f"{metric}: {rate / 1e6:.2f} million samples a CPU second, {dropped:.0f} dropped")


class Client:
    def __init__(self, reader: asyncio.StreamReader, writer: asyncio.StreamWriter) -> None:
        self.reader, self.writer = reader, writer

    async def ask(self, method: str, path: str, body: str = "") -> int:
        head = f"{method} /api/v1/pools/db/tickets{path} HTTP/1.1\r\nHost: localhost\r\nContent-Length: {len(body)}"
        self.writer.write(f"{head}\r\n\r\n{body}".encode())
        reply = await self.reader.readuntil(b"\r\n\r\n")
        await self.reader.readexactly(sum(map(int, re.findall(rb"content-length: (\d+)", reply))))
        if reply[9:10] != b"2":
            raise SystemExit(reply.decode())
        return int(reply[9:12])

    async def take(self, job: object) -> int:
        return await self.ask("POST", "", f'{{"job":"{job}"}}')


async def connect(server: Server) -> Client:
    return Client(*await asyncio.open_connection(*server.address.split(":")))


async def pairs(server: Server) -> list[float]:
    async def work(name: int) -> None:
        client = await connect(server)
        while (start := time.perf_counter()) < end:
            job = f"{name}-{len(latencies)}"
            await client.take(job)
            await client.ask("DELETE", f"/{job}")
            latencies.append(time.perf_counter() - start)

    latencies: list[float] = []
    end = time.perf_counter() + SECONDS
    await asyncio.gather(*map(work, range(CLIENTS)))
    return latencies


async def grant_cost(server: Server, waiting: int) -> float:
    """The CPU seconds for a job to leave, the next to be granted, and another to join the line."""
    client, turns = await connect(server), 3000
    for job in range(waiting + 1):
        await client.take(job)
    before = server.cpu()
    for job in range(turns):
        await client.ask("DELETE", f"/{job}")
        await client.take(waiting + 1 + job)
    return (server.cpu() - before) / turns


def tickets() -> None:
    with host({"pools": {"db": {"slots": {"low": CLIENTS}}}}) as (server, _):
        command = ["wrk", "-t1", f"-c{CLIENTS}", f"-d{SECONDS}", f"http://{server.address}/-/healthy"]
        healthy = float(subprocess.check_output(command, text=True).split("Requests/sec:")[1].split()[0])
        latencies = asyncio.run(pairs(server))
        p99 = statistics.quantiles(latencies, n=100)[98]
        print(
            f"{len(latencies) / SECONDS:.0f} pairs a second, p99 {p99 * 1e3:.1f} ms; /-/healthy {healthy:.0f} a second"
        )
    for waiting in [100, 10_000]:
        with host({"pools": {"db": {"slots": {"low": 1}, "lease": "1h", "queue": {"limit": 20_000}}}}) as (server, _):
            print(f"{waiting} waiting: {asyncio.run(grant_cost(server, waiting)) * 1e6:.0f} CPU µs a grant")


def churn() -> None:
    """Before each reload, the threshold is edited and 500 new series arrive. Old ones are freed once a minute."""

    def policy(turn: int) -> str:
        rule = f"metric: m, every: 200ms, window: 2s, forget_after: 2s, add: {{above: '{turn} + 9'}}"
        return f"metrics: {{m: {{max_age: 1s}}}}\nrules: {{r: {{{rule}}}}}"

    with host(policy(0)) as (server, file):
        mib = []
        for turn in range(1, 1001):
            time.sleep(0.25)
            server.ask("/api/v1/samples", "".join(f'm{{id="{turn}-{n}"}} 1\n' for n in range(500)).encode())
            file.write_text(policy(turn))
            server.ask("/-/reload", b"")
            mib.append(server.mib())
            if turn % 250 == 0:
                print(f"up to reload {turn}: at most {max(mib[-250:]):.0f} MiB")
