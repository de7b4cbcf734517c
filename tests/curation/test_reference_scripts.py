import numpy as np
import pandas as pd

from curation import build_reference, check_reference
from mixtruth.methods.registry import get_method
from mixtruth.profiles.builtin import load_builtin_profiles
from mixtruth.references.lookup import load_reference


def test_rebuild_matches_shipped_files(shared, tmp_path):
    parts = ["--part", "profiles", "--part", "mcp_counter", "--part", "xcell"]
    build_reference.main(["--data", str(shared / "data"), "--out", str(tmp_path), *parts])

    built, shipped = pd.read_parquet(tmp_path / "profiles.parquet"), load_builtin_profiles()
    # Rounding differs between machines, and can move a value by one stored step.
    np.testing.assert_allclose(built + 1, shipped.expression.to_frame() + 1, rtol=0.05)
    for method, table in (("mcp_counter", "markers"), ("xcell", "signatures")):
        rebuilt_markers, shipped_markers = (
            set(
                load_reference(get_method(method), spec)
                .tables[table][["cell_type", "gene"]]
                .sum(axis=1)
            )
            for spec in (tmp_path / f"{method}.mixref", "builtin")
        )
        assert len(rebuilt_markers & shipped_markers) > 0.95 * len(
            rebuilt_markers | shipped_markers
        )


def test_recovers_held_out_study(shared, tmp_path):
    options = ["--study", "hoek_gse64655", "--method", "epic", "--n", "20"]
    options += ["--workspace", str(tmp_path)]
    table = check_reference.main(["--data", str(shared / "data"), *options])
    assert table.loc["hoek_gse64655", "epic"] > 0.75
