"""What the benchmarks share: a scratch Prefect home, timed commands, and a table of targets."""

import os
import platform
import subprocess
import sys
import tempfile
import time
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path

from goldcheck.flows.server import local_server

GOLDCHECK = [sys.executable, "-m", "goldcheck"]
SHARED_DATA = Path(__file__).resolve().parents[2] / "shared" / "data"


@dataclass
class Timing:
    seconds: float
    megabytes: float
    output: str

    def __str__(self):
        return f"{self.seconds:.2f} s, {self.megabytes:,.0f} MB"


def timed(*command, ok=(0,)):
    """Wall time and peak memory of a process."""
    with tempfile.TemporaryFile("w+") as output:
        started = time.perf_counter()
        process = subprocess.Popen([*map(str, command)], stdout=output, stdin=subprocess.DEVNULL)
        _, status, usage = os.wait4(process.pid, 0)
        seconds = time.perf_counter() - started
        process.returncode = os.waitstatus_to_exitcode(status)
        output.seek(0)
        if process.returncode not in ok:
            sys.exit(f"{command} ended with status {process.returncode}:\n{output.read()[-2000:]}")
        return Timing(seconds, usage.ru_maxrss / 1024, output.read())


@contextmanager
def scratch(prefect=False):
    """A temporary folder, and on request a Prefect server that the commands will use."""
    with tempfile.TemporaryDirectory() as folder:
        os.environ["PREFECT_HOME"] = f"{folder}/prefect"
        for name in ("PREFECT_API_URL", "PREFECT_API_AUTH_STRING"):
            os.environ.pop(name, None)
        if not prefect:
            yield Path(folder)
            return
        with local_server() as server:
            server.wait_until_ready()
            os.environ.update({setting.name: value for setting, value in server.settings.items()})
            yield Path(folder)


class Scoreboard:
    def __init__(self):
        self.missed = []
        print(f"{os.cpu_count()} cores, {platform.machine()}, Python {platform.python_version()}")

    def row(self, name, measured, target="", met=True):
        verdict = f"  [target {target}: {'met' if met else 'MISSED'}]" if target else ""
        print(f"{name:<58} {measured}{verdict}", flush=True)
        if not met:
            self.missed.append(name)

    def finish(self):
        sys.exit(f"Missed: {'; '.join(self.missed)}" if self.missed else 0)
