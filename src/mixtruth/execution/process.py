"""Run an external program with a timeout, capture its output and terminate its process group."""

import contextlib
import os
import re
import signal
import subprocess
import sys
import threading
from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import IO

from mixtruth.core.errors import MixtruthError

LOG_BYTES = 200_000
GRACE_SECONDS = 3
_CONTROL_SEQUENCES = r"\x1b\[[\d;]*m|[\x00-\x08\x0b-\x1f\x7f]"


class MethodFailedError(MixtruthError):
    """A user's method crashed, timed out or returned an invalid estimate."""

    def __init__(self, reason: str, log: str = "", *, code: str = "method_failed") -> None:
        super().__init__(reason, code=code)
        self.log = log


def run_program(arguments: Sequence[str], directory: Path, timeout_seconds: float) -> str:
    """Run `arguments` in `directory` without a shell; return the last `LOG_BYTES` of output."""
    try:
        process = subprocess.Popen(
            arguments,
            cwd=directory,
            # Unbuffered, so that the log of a terminated Python program is complete.
            env=os.environ | {"PYTHONUNBUFFERED": "1"},
            stdin=subprocess.DEVNULL,
            stdout=subprocess.PIPE,
            stderr=subprocess.STDOUT,
            bufsize=0,
            start_new_session=True,
        )
    except OSError as error:
        raise MethodFailedError(
            f"Cannot start {arguments[0]!r}: {error.strerror}.", code="start_failed"
        ) from error
    output = bytearray()
    reader = threading.Thread(target=_read_tail, args=(process.stdout, output), daemon=True)
    reader.start()
    try:
        with terminate_group_on_exit(process.pid):
            status = process.wait(timeout_seconds)
    except subprocess.TimeoutExpired:
        status = None
    finally:
        terminate_process(process)
    reader.join(GRACE_SECONDS)
    log = bytes(output).decode(errors="replace")
    if status is None:
        raise MethodFailedError(
            f"Stopped at the time limit of {timeout_seconds:g} s.", log, code="timeout"
        )
    if status != 0:
        raise MethodFailedError(_describe_exit(status, log), log, code="nonzero_exit")
    return log


@contextlib.contextmanager
def terminate_group_on_exit(process_group_id: int) -> Iterator[None]:
    """Terminate `process_group_id` if this process dies, which closes a watchdog's stdin."""
    if sys.platform == "win32":
        yield
        return
    target = f"-- -{process_group_id}"
    kill_command = f"kill -s TERM {target} && sleep {GRACE_SECONDS} && kill -s KILL {target}"
    command = ["sh", "-c", f"exec 2>/dev/null; read line; {kill_command}"]
    with subprocess.Popen(command, stdin=subprocess.PIPE, start_new_session=True) as watchdog:
        try:
            yield
        finally:
            watchdog.kill()


def _read_tail(stream: IO[bytes], tail: bytearray) -> None:
    """Read `stream` into `tail`, keeping only the last `LOG_BYTES`."""
    with stream:
        while chunk := stream.read(65_536):
            tail += chunk
            del tail[:-LOG_BYTES]


def terminate_process(process: subprocess.Popen[bytes]) -> None:
    """Kill the group of `process`, after a SIGTERM that lets a container shut down."""
    if sys.platform == "win32":
        subprocess.run(["taskkill", "/T", "/F", "/PID", str(process.pid)], capture_output=True)
    else:
        with contextlib.suppress(ProcessLookupError, PermissionError):
            os.killpg(process.pid, signal.SIGTERM)
            with contextlib.suppress(subprocess.TimeoutExpired):
                process.wait(GRACE_SECONDS)
            os.killpg(process.pid, signal.SIGKILL)
    process.wait()


def _describe_exit(status: int, log: str) -> str:
    summary = f"Exited with status {status}."
    if status < 0:
        summary = f"Crashed: {signal.strsignal(-status)} (signal {-status})."
    # R ends every failure with this line, after the one that gives the cause.
    lines = [line.strip() for line in log.splitlines() if line.strip() != "Execution halted"]
    last_line = re.sub(_CONTROL_SEQUENCES, "", next(filter(None, reversed(lines)), ""))
    return f"{summary} Last output: {last_line[:300]}" if last_line else summary
