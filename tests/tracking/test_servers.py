"""The printed link in a browser, and a team's tracking server. Both listen on 127.0.0.1."""

import os
import shutil
import subprocess
import sys
from contextlib import ExitStack

import pandas as pd
import pytest
import requests

import mixtruth
from mixtruth.execution.process import terminate_process
from mixtruth.tracking import ui
from tests.assertions import raises_code
from tests.toy import load_mlflow_runs

CHROMIUM_ARGUMENTS = [
    "--disable-gpu",
    "--disable-quic",
    "--no-first-run",
    "--disable-background-networking",
    "--disable-component-update",
    "--disable-sync",
]
TIMEOUT_MILLISECONDS = 120_000


@pytest.fixture
def page():
    """A Chromium page that can reach only 127.0.0.1."""
    executable = shutil.which("chromium")
    if executable is None:
        reason = "needs chromium on PATH"
        pytest.fail(reason) if os.environ.get("CI") else pytest.skip(reason)
    from playwright.sync_api import expect, sync_playwright

    expect.set_options(timeout=TIMEOUT_MILLISECONDS)
    with sync_playwright() as playwright:
        browser = playwright.chromium.launch(executable_path=executable, args=CHROMIUM_ARGUMENTS)
        page = browser.new_page(viewport={"width": 2200, "height": 900})
        page.set_default_timeout(TIMEOUT_MILLISECONDS)
        page.route(lambda url: not url.startswith("http://127.0.0.1:"), lambda route: route.abort())
        yield page
        browser.close()


def test_link_shows_the_leaderboard_and_previews_artifacts(page, benchmarked, toy, tmp_path):
    from playwright.sync_api import expect

    config = tmp_path / "sweep.toml"
    config.write_text(
        f"[[method]]\nname = 'quantiseq'\nreference = '{toy.directory / 'signature.tsv'}'\n"
        "options = { solver = ['lsei', 'huber'] }\n"
    )
    best = benchmarked.benchmark(config=config, bootstraps=20).leaderboard.iloc[0]
    score_cell = page.get_by_role("gridcell").filter(has_text=f"{best['pearson']:.6f}"[:5]).first
    with benchmarked.ui(port=0) as link:
        telemetry_url = f"{link.partition('/#')[0]}/ajax-api/3.0/mlflow/ui-telemetry"
        assert requests.get(telemetry_url, timeout=30).json()["disable_ui_telemetry"]
        page.goto(link)
        expect(score_cell).to_be_visible()
        expect(page.get_by_role("gridcell", name="huber", exact=True)).to_be_visible()
        page.screenshot(path=tmp_path / "leaderboard.png")
        assert page.locator(".ag-header-cell", has_text="Run Name").bounding_box()["width"] > 300
        page.get_by_text(ui.KEEP_VIEW_BUTTON).click()

        page.get_by_role("link", name=best["entrant"]).first.click()
        page.get_by_role("tab", name="Artifacts").click()
        page.get_by_text("scores.csv", exact=True).click()
        expect(page.get_by_role("columnheader", name="pearson_low")).to_be_visible()
        page.screenshot(path=tmp_path / "scores.png")
        page.get_by_text("predicted_vs_measured.svg", exact=True).click()
        page.wait_for_function("[...document.images].some(image => image.naturalWidth === 860)")
        page.screenshot(path=tmp_path / "figure.png")

        while "/runs/" in page.url:
            page.go_back()
        expect(score_cell).to_be_visible()
        page.reload()
        expect(score_cell).to_be_visible()


def start_team_server(directory, template_store, stack):
    """Start a server that stores artifacts itself, and return its address."""
    directory.mkdir()
    port = ui._find_free_port(0)
    backend = f"sqlite:///{shutil.copy(template_store, directory / 'team.db')}"
    command = [sys.executable, "-m", "mlflow", "server", "--host", ui.HOST, "--port", str(port)]
    command += ["--workers", "1", "--backend-store-uri", backend]
    command += ["--artifacts-destination", str(directory / "artifacts")]
    log_file = stack.enter_context((directory / "server.log").open("w"))
    server = subprocess.Popen(
        command,
        env=os.environ | ui._SERVER_SETTINGS,
        cwd=directory,
        stdout=log_file,
        stderr=subprocess.STDOUT,
        start_new_session=True,
    )
    stack.callback(terminate_process, server)
    ui._wait_until_healthy(server, port, log_file.name)
    return f"http://{ui.HOST}:{port}"


def test_team_server_receives_runs_and_artifacts(benchmarked, tmp_path, monkeypatch):
    from mixtruth.tracking.client import _create_store

    _create_store(empty_store := tmp_path / "empty.db")
    member = mixtruth.Workspace(tmp_path / "member")
    with ExitStack() as stack:
        address = start_team_server(tmp_path / "server", empty_store, stack)
        monkeypatch.setenv("MLFLOW_TRACKING_URI", address)
        assert (benchmarked.sync(), benchmarked.sync()) == (1, 0)
        member.record_study("trial", metrics={"r": 0.5})
        client, runs = load_mlflow_runs(member, address)
        assert runs["study-1"].data.metrics == {"r": 0.5}
        run = runs["benchmark-1/epic:signature.tsv"]
        assert run.info.artifact_uri.startswith("mlflow-artifacts:")
        scores = pd.read_csv(
            client.download_artifacts(run.info.run_id, "scores.csv", str(tmp_path))
        )
        assert scores["pearson"].mean() == pytest.approx(run.data.metrics["pearson"])
        with benchmarked.ui() as link:
            assert link.startswith(f"{address}/#/experiments/")
    assert not (member.path / "mlflow.db").exists()

    # The server has stopped: results are still stored, and `sync` raises.
    assert member.record_study("trial", metrics={"r": 0.75}) == 2
    with raises_code("mlflow_sync_failed", address):
        member.sync()
