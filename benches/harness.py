"""What the benchmarks share: processes, their use of CPU and memory, and a page to scrape."""

import contextlib
import http.server
import json
import os
import re
import socket
import subprocess
import tempfile
import threading
import time
import urllib.request
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from pathlib import Path

TRIMTAB = str(Path(os.environ.get("TRIMTAB", Path(__file__).parent.parent / "target/release/trimtab")).resolve())


@contextlib.contextmanager
def folder(files: dict[str, object]) -> Iterator[Path]:
    """A temporary directory. What is not text is written as JSON, which is YAML too."""
    with tempfile.TemporaryDirectory() as name:
        for file, content in files.items():
            Path(name, file).parent.mkdir(parents=True, exist_ok=True)
            Path(name, file).write_text(content if isinstance(content, str) else json.dumps(content, indent=1))
        yield Path(name)


def free_address() -> str:
    with socket.create_server(("127.0.0.1", 0)) as server:
        return f"127.0.0.1:{server.getsockname()[1]}"


@dataclass
class Server:
    pid: int
    address: str

    def ask(self, path: str, body: bytes | None = None, headers: dict[str, str] | None = None) -> str:
        request = urllib.request.Request(f"http://{self.address}{path}", body, headers or {})
        with urllib.request.build_opener(urllib.request.ProxyHandler({})).open(request) as reply:
            return str(reply.read().decode())

    def total(self, metric: str) -> float:
        return sum(map(float, re.findall(rf"^{metric}(?:{{.*}})? (\S+)$", self.ask("/metrics"), re.MULTILINE)))

    def cpu(self) -> float:
        """By the clock that `clock_getcpuclockid` gives, since /proc counts in steps of 10 ms."""
        return time.clock_gettime(~self.pid << 3 | 2)

    def mib(self) -> float:
        return int(Path(f"/proc/{self.pid}/statm").read_text().split()[1]) * os.sysconf("SC_PAGE_SIZE") / 2**20


@contextlib.contextmanager
def serve(where: Path, command: str, ready: str = "/-/ready") -> Iterator[Server]:
    """Runs a command, in which ADDRESS stands for a free one, until the block ends."""
    address = free_address()
    words = [TRIMTAB if word == "trimtab" else word for word in command.replace("ADDRESS", address).split()]
    with (where / "log").open("a") as log, subprocess.Popen(words, cwd=where, stdout=log, stderr=log) as process:
        server = Server(process.pid, address)
        try:
            while not answers(server, ready):
                if process.poll() is not None:
                    raise SystemExit((where / "log").read_text()[-2000:])
                time.sleep(0.1)
            yield server
        finally:
            process.kill()


def answers(server: Server, path: str) -> bool:
    try:
        server.ask(path)
    except OSError:
        return False
    return True


@contextlib.contextmanager
def host(policy: object, flags: str = "") -> Iterator[tuple[Server, Path]]:
    with folder({"p.yaml": policy}) as where, serve(where, f"trimtab run p.yaml --listen ADDRESS {flags}") as server:
        yield server, where / "p.yaml"


def run_to_end(where: Path, *command: str) -> tuple[float, float]:
    """The CPU seconds and the most MiB of a command that must succeed."""
    subprocess.run(["time", "-o", "used", "-f", "%U %S %M", *command], cwd=where, check=True, stdout=subprocess.DEVNULL)
    user, system, kib = map(float, (where / "used").read_text().split())
    return user + system, kib / 1024


def seconds(work: Callable[[], object]) -> float:
    start = time.perf_counter()
    work()
    return time.perf_counter() - start


@contextlib.contextmanager
def exporter(pages: list[bytes]) -> Iterator[str]:
    """Serves the pages in turn, and accepts any POST, since vmalert must send its alerts somewhere."""

    class Handler(http.server.BaseHTTPRequestHandler):
        def reply(self, body: bytes) -> None:
            self.send_response(200)
            self.send_header("Content-Type", "text/plain; version=0.0.4")
            self.send_header("Content-Length", str(len(body)))
            with contextlib.suppress(ConnectionError):
                self.end_headers()
                self.wfile.write(body)

        def do_GET(self) -> None:
            pages.append(pages.pop(0))
            self.reply(pages[0])

        def do_POST(self) -> None:
            self.rfile.read(int(self.headers["Content-Length"] or 0))
            self.reply(b"")

        def log_message(self, format: str, *args: object) -> None:
            pass

    with http.server.ThreadingHTTPServer(("127.0.0.1", 0), Handler) as server:
        threading.Thread(target=server.serve_forever, daemon=True).start()
        yield f"127.0.0.1:{server.server_port}"
        server.shutdown()
