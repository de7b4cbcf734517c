import subprocess
import sys
import time

import pytest

from mixtruth.execution import process
from mixtruth.execution.process import run_program
from tests.assertions import raises_code


def build_python_command(code):
    return [sys.executable, "-S", "-c", code]


def wait_until_terminated(pid):
    for _ in range(100):
        state = subprocess.run(["ps", "-o", "stat=", "-p", str(pid)], capture_output=True).stdout
        if state.strip()[:1] in (b"", b"Z"):
            return True
        time.sleep(0.1)
    return False


def test_log_keeps_the_tail_of_stdout_and_stderr(tmp_path):
    code = "import sys; print('x' * 1_000_000); print('warning', file=sys.stderr)"
    log = run_program(build_python_command(code), tmp_path, 60)
    assert len(log) == process.LOG_BYTES
    assert log.endswith("x\nwarning\n")


@pytest.mark.parametrize(
    ("code", "reason"),
    [
        ("raise ValueError('no such gene')", "status 1.*ValueError: no such gene"),
        ("print('Error: bad\\nExecution halted'); raise SystemExit(3)", "status 3.*Error: bad$"),
        ("import os; os.kill(os.getpid(), 9)", "signal 9"),
        ("input()", "EOFError"),
    ],
)
def test_failure_names_exit_status_and_last_output(tmp_path, code, reason):
    with raises_code("nonzero_exit") as failure:
        run_program(build_python_command(code), tmp_path, 60)
    failure.match(reason)


def test_missing_program_fails_to_start(tmp_path):
    with raises_code("start_failed", "no-such-program"):
        run_program(["no-such-program"], tmp_path, 60)


def test_timeout_kills_a_process_group_that_ignores_sigterm(tmp_path, monkeypatch):
    monkeypatch.setattr(process, "GRACE_SECONDS", 0.5)
    with raises_code("timeout", "1 s") as failure:
        run_program(["sh", "-c", "trap '' TERM; sleep 600 & echo $!; wait"], tmp_path, 1)
    assert wait_until_terminated(int(failure.value.log))


def test_program_is_terminated_when_its_parent_is_killed(tmp_path):
    program = ["sh", "-c", "echo $$ > pid; sleep 0.5; kill -9 $PPID; exec sleep 600"]
    code = f"from {process.__name__} import run_program; run_program({program}, '.', 600)"
    assert subprocess.run([sys.executable, "-c", code], cwd=tmp_path).returncode == -9
    assert wait_until_terminated(int((tmp_path / "pid").read_text()))
