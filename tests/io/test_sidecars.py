import pandas as pd

import mixtruth
from mixtruth.core.input_options import InputOptions
from mixtruth.io.expression.reader import read_expression
from mixtruth.io.sidecars import describe_expression, write_sidecar


def test_sidecar_applies_until_file_changes(tmp_path):
    workspace = mixtruth.Workspace(tmp_path / "workspace")
    values = pd.DataFrame({"a": [120, 3, 40], "b": [7, 900, 55]}, ["CD4", "CD8A", "NKG7"])
    truth = pd.DataFrame({"nk": [0.1, 0.2]}, ["a", "b"])
    workspace.add_dataset("x", values, truth=truth, unit="umi", tissue="blood", truth_kind="mrna")
    expression, truth = workspace.export_dataset("x", tmp_path)
    workspace.add_dataset("y", expression, truth=truth)
    datasets = workspace.list_datasets()[["unit", "tissue", "truth_kind"]]
    assert datasets.to_numpy().tolist() == [["umi", "blood", "mrna"]] * 2

    assert read_expression(expression, InputOptions(unit="cpm")).unit == "cpm"
    assert read_expression(expression, InputOptions(platform="array")).unit == "intensity"
    expression.write_text(expression.read_text().replace("120", "121"))
    assert read_expression(expression).unit == "counts"
    (tmp_path / "mixtruth.json").write_text("[1")
    assert read_expression(expression).unit == "counts"


def test_sidecar_stores_declared_species(tmp_path):
    path = tmp_path / "expression.csv"
    path.write_text("gene,a\nCd4,120\nCd8a,3\n")
    assert read_expression(path).species == "mouse"
    write_sidecar(path, describe_expression(read_expression(path, InputOptions(species="rat"))))
    assert read_expression(path).species == "rat"
    assert read_expression(path, InputOptions(species="human")).species == "human"
