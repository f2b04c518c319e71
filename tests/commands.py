"""Running the command as a user does."""

import io
import json
import subprocess
import sys
import time
from contextlib import contextmanager, redirect_stderr, redirect_stdout
from unittest import mock

import pytest

from goldcheck.cli import main


def goldcheck(*arguments, stdin=""):
    """In this process, which spares each call the seconds that imports take."""
    argv, out, err = ["goldcheck", *map(str, arguments)], io.StringIO(), io.StringIO()
    with (
        mock.patch.multiple(sys, argv=argv, stdin=io.StringIO(stdin)),
        redirect_stdout(out),
        redirect_stderr(err),
        pytest.raises(SystemExit) as ended,
    ):
        main()
    return subprocess.CompletedProcess(argv, ended.value.code or 0, out.getvalue(), err.getvalue())


def start(*arguments, **options):
    """In a process of its own."""
    command = [sys.executable, "-m", "goldcheck", *map(str, arguments)]
    pipes = {"stdin": subprocess.DEVNULL, "stdout": subprocess.PIPE, "stderr": subprocess.PIPE}
    return subprocess.Popen(command, text=True, **pipes | options)


def json_of(*arguments, status=0):
    done = goldcheck(*arguments, "--json")
    assert done.returncode == status, done.stderr
    return json.loads(done.stdout)


def wait_for(condition, seconds=120, pause=0.02):
    deadline = time.monotonic() + seconds
    while not (result := condition()):
        assert time.monotonic() < deadline, "waited in vain"
        time.sleep(pause)
    return result


@contextmanager
def running(process):
    """For a process that serves until it is told to end."""
    try:
        yield process
    finally:
        process.terminate()
        try:
            process.wait(30)
        finally:
            process.kill()
