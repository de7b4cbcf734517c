import gzip

import pandas as pd
import pytest

from mixtruth.io.expression.reader import read_expression
from tests.assertions import raises_code

CONTROLS = [("Positive", f"POS_{x}(8)", "ERCC_1", 900) for x in "AB"] + [
    ("Negative", f"NEG_{x}(0)", "ERCC_2", 3) for x in "AB"
]
GENES = [("Endogenous", "CD8A", "NM_1", 50), ("Endogenous", "CD4", "NM_2", 70)]
PROBES = [*GENES, ("Endogenous", "CD19", "NM_4", 5), ("Housekeeping", "ACTB", "NM_3", 8000)]
EXPECTED = {"CD8A": 50, "CD4": 70, "CD19": 5, "ACTB": 8000}


def format_rcc(probes):
    rows = "".join(",".join(map(str, probe)) + "\r\n" for probe in probes)
    return (
        "<Header>\r\nFileVersion,1.7\r\n</Header>\r\n\r\n<Code_Summary>\r\n"
        f"CodeClass,Name,Accession,Count\r\n{rows}</Code_Summary>\r\n"
        "<Messages>\r\nLane 1, 2, 3, 4, 5: low density\r\n</Messages>\r\n"
    ).encode()


def test_reads_rcc_file_and_directory(tmp_path):
    (tmp_path / "a.RCC").write_bytes(format_rcc(CONTROLS + PROBES))
    (tmp_path / "b.rcc.gz").write_bytes(gzip.compress(format_rcc(PROBES[::-1] + CONTROLS)))
    for source, samples in ((tmp_path / "a.RCC", "a"), (tmp_path, "ab")):
        expression = read_expression(source)
        assert expression.unit == "umi"
        assert expression.to_frame().to_dict() == dict.fromkeys(samples, EXPECTED)


@pytest.mark.parametrize("columns", [["Class Name", "Probe Name", "s"], ["Probe Name", "s"]])
def test_detects_nanostring_table(columns):
    table = pd.DataFrame(PROBES + CONTROLS, columns=["Class Name", "Probe Name", "Accession", "s"])
    expression = read_expression(table[columns])
    assert (expression.unit, expression.to_frame().to_dict()) == ("umi", {"s": EXPECTED})


def test_rejects_truncated_and_multiplexed_lanes(tmp_path):
    path = tmp_path / "a.RCC"
    path.write_bytes(format_rcc(PROBES)[:120])
    with raises_code("corrupt_file", "a.RCC"):
        read_expression(path)
    path.write_bytes(format_rcc([(f"Endogenous{i}s", "CD4", "NM_2", 7) for i in (1, 2)]))
    with raises_code("multiple_samples_in_file", "PlexSet"):
        read_expression(path)
