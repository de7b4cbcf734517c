import multiprocessing

import pytest


@pytest.fixture(scope="session")
def process_context():
    """A context whose processes fork from a server that has already imported the package."""
    context = multiprocessing.get_context("forkserver")
    context.set_forkserver_preload(["mixtruth.api.workspace", "mlflow", "tests.toy", "pytest"])
    return context


@pytest.fixture(scope="session")
def run_processes(process_context):
    """Run `target` concurrently, once per tuple of arguments, and return the exit codes."""

    def run(target, *argument_tuples):
        processes = [process_context.Process(target=target, args=args) for args in argument_tuples]
        for process in processes:
            process.start()
        for process in processes:
            process.join(120)
        return [process.exitcode for process in processes]

    return run
