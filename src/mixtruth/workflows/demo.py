"""An end-to-end run on the built-in profiles, which requires no network and no input."""

from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path

from mixtruth.methods.registry import get_method, get_method_names
from mixtruth.references.lookup import list_reference_names
from mixtruth.warehouse.benchmarks import Benchmark
from mixtruth.warehouse.database import Warehouse
from mixtruth.workflows.benchmark import run_benchmark
from mixtruth.workflows.report import create_report
from mixtruth.workflows.simulate import simulate_dataset

DESIGNS = ("unconstrained", "biological")
MIXTURES_PER_DESIGN = 40
NOISE = 0.2
LEAKAGE_WARNING = (
    "These mixtures were made from the sources that the references were trained on, which "
    "inflates every method's score. Real samples score lower, and may rank the methods differently."
)


@dataclass(frozen=True, eq=False)
class Demo:
    """The result of `Workspace.demo`.

    Attributes
    ----------
    benchmark
        The ranking of the methods on the demo's datasets.
    report
        The path of the HTML report.
    """

    benchmark: Benchmark
    report: Path

    def __repr__(self) -> str:
        return f"{self.benchmark!r}\n{LEAKAGE_WARNING}\nReport: {self.report}"


def run_demo(
    warehouse: Warehouse, *, seed: int = 0, on_progress: Callable[[str], None] | None = None
) -> Demo:
    """Implement `Workspace.demo`."""
    on_progress = on_progress or (lambda _: None)
    mixture_count = len(DESIGNS) * MIXTURES_PER_DESIGN
    on_progress(f"Mixing {mixture_count} tumours from the built-in purified profiles...")
    designs = {f"demo:{design}": design for design in DESIGNS}
    for name, design in designs.items():
        simulate_dataset(
            warehouse,
            name,
            design=design,
            n=MIXTURES_PER_DESIGN,
            noise=NOISE,
            seed=seed,
            replace=True,
        )

    methods = [
        f"{name}:builtin"
        for name in get_method_names()
        if "builtin" in list_reference_names(get_method(name))
    ]
    on_progress(f"Running and ranking {len(methods)} methods...")
    benchmark = run_benchmark(warehouse, list(designs), methods, level="coarse", seed=seed)

    on_progress("Writing the report...")
    report_path = warehouse.path / "demo.html"
    create_report(warehouse, benchmark_id=benchmark.benchmark_id, out=report_path)
    return Demo(benchmark, report_path)
