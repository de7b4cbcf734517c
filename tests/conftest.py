import os
import shutil
import sys
from pathlib import Path
from types import SimpleNamespace

import pytest
from hypothesis import settings

import mixtruth
from tests.toy import make_toy_cohort

SHARED = Path(__file__).resolve().parents[2] / "shared"

settings.register_profile("seeded", derandomize=True, deadline=None, max_examples=30, database=None)
settings.load_profile("seeded")


def pytest_configure(config):
    # BLAS threads busy-wait, which is very slow when parallel workers occupy every core.
    if config.getoption("numprocesses", None):
        os.environ.setdefault("OPENBLAS_NUM_THREADS", "1")


@pytest.fixture(scope="session")
def shared():
    """The directory of public data beside the checkout."""
    if not SHARED.is_dir():
        reason = "needs the public data in ../shared"
        pytest.fail(reason) if os.environ.get("CI") else pytest.skip(reason)
    return SHARED


@pytest.fixture(scope="session", autouse=True)
def _isolate_environment(tmp_path_factory):
    """Isolate tests from the network and from the user's cache, workspace and tracking server."""
    with pytest.MonkeyPatch.context() as patch:
        mirror = SHARED / "mirror" if SHARED.is_dir() else tmp_path_factory.mktemp("no_mirror")
        patch.setenv("MIXTRUTH_MIRROR", str(mirror))
        patch.setenv("MIXTRUTH_CACHE", str(tmp_path_factory.mktemp("cache")))
        patch.setenv("MIXTRUTH_WORKSPACE", str(tmp_path_factory.mktemp("default") / "workspace"))
        patch.delenv("MLFLOW_TRACKING_URI", raising=False)
        yield


@pytest.fixture
def cli(capsys, monkeypatch):
    """Run the command line in this process: `cli("sql", "SELECT 1")` gives code, out and err."""
    from mixtruth.cli.app import main

    def run_cli(*arguments):
        monkeypatch.setattr(sys, "argv", ["mixtruth", *map(str, arguments)])
        capsys.readouterr()
        with pytest.raises(SystemExit) as raised:
            main()
        out, err = capsys.readouterr()
        return SimpleNamespace(code=raised.value.code, out=out, err=err)

    return run_cli


@pytest.fixture(scope="session")
def toy(tmp_path_factory):
    return make_toy_cohort(tmp_path_factory.mktemp("toy"))


@pytest.fixture(scope="session")
def _benchmarked(tmp_path_factory, toy, _isolate_environment):
    workspace = mixtruth.Workspace(tmp_path_factory.mktemp("benchmarked"))
    toy.add_to_workspace(workspace)
    workspace.benchmark(methods=toy.methods, bootstraps=200)
    return workspace


@pytest.fixture
def benchmarked(_benchmarked, tmp_path):
    """A copy of a workspace with the toy cohort and one benchmark of it."""
    return mixtruth.Workspace(shutil.copytree(_benchmarked.path, tmp_path / "benchmarked"))
