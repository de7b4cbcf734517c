import numpy as np
import pandas as pd
import pytest

from mixtruth.core.cell_types import DEFAULT_TREE, CellType
from mixtruth.io.tables.predictions import read_predictions
from mixtruth.io.tables.samples import read_samples
from mixtruth.io.tables.truth import read_truth, read_truths
from tests.assertions import get_codes, raises_code

EXPECTED = {"cd8_t": {"001": 0.25, "NA": 0.5}, "b": {"001": 0.005, "NA": 0.1}}
LONG = "001,CD8+ T cells,0.25\n001,B.cells,0.005\nNA,cd8_t,0.5\nNA,B cells,0.1\n"


@pytest.fixture
def write_csv(tmp_path):
    def write_text(text):
        (tmp_path / "mine.csv").write_text(text)
        return tmp_path / "mine.csv"

    return write_text


@pytest.mark.parametrize(
    "text",
    [
        "sample,cell_type,fraction\n" + LONG,
        "FACS results\n\nSample ID,Cell Type,Proportion\n" + LONG,
        "mouse,population,share\n" + LONG,
        "sample,CD8 T cells,B cells\n001,0.25,0.005\nNA,0.5,0.1\n",
        "cd8_t,b\n001,0.25,0.005\nNA,0.5,0.1\n",
        "cell type,001,NA\nT.cells.CD8,0.25,0.5\nB,0.005,0.1\n",
        ",001,NA\nT.cells.CD8,0.25,0.5\nB,0.005,0.1\n",
        "id;CD8+ T cells (%);% B cells\n001;25;0,5\nNA;50;10\n",
        "patient,cd8_t,b\n001,25%,0.5 %\nNA,50%,10%\n",
        "sample,age,site,cd8_t,b,Total\n001,61,lung,.25,.005,.255\nNA,45,skin,.5,.1,.6\n",
        "sample,CD8 T cells (fraction),B cells (%)\n001,.25,.5\nNA,.5,10\n",
        "sample,cell_type,value,unit\n001,cd8_t,.25,fraction\n001,b,.5,%\n"
        "NA,cd8_t,.5,fraction\nNA,b,10,%\n",
        ",cd8_t,b\n001,.25,.005\nNA,.5,.1\nMean,.4,.05\nSD,.1,.1\n",
        "sample,age,cd8_t,b\n001,61,25,.5\nNA,45,50,10\n",
    ],
)
def test_all_layouts_produce_same_truth(write_csv, text):
    fractions = read_truth(write_csv(text)).fractions
    pd.testing.assert_frame_equal(fractions, pd.DataFrame(EXPECTED).rename_axis("sample"))


def test_selects_sample_column_with_unique_values(write_csv):
    assert list(read_truth(write_csv("arm,tube,b\nx,p,.1\nx,q,.2\n")).fractions.index) == ["p", "q"]


def test_detects_blood_counts_without_units(write_csv):
    with raises_code("truth_is_counts", "WBC"):
        read_truth(write_csv("sample,WBC,Neutrophils,Lymphocytes\na,7.1,4.2,2.1\nb,6,3,2\n"))
    truth = read_truth(write_csv("sample,WBC,Neutrophils\na,7.1,60\nb,6,50\n"))
    assert truth.fractions.to_dict("list") == {"neutrophil": [0.6, 0.5]}


def test_wide_table_allows_type_and_score_columns(write_csv):
    truth = read_truth(write_csv("sample,type,score,b\ns1,tumour,2,.1\ns2,normal,3,.2\n"))
    assert truth.fractions.to_dict("list") == {"b": [0.1, 0.2]}


def test_preserves_unknown_labels_and_missing_values(write_csv):
    truth = read_truth(write_csv("sample,b,my cells\na,0.1,\nb,NA,0.3\n"))
    np.testing.assert_array_equal(
        truth.fractions[["b", "my cells"]], [[0.1, np.nan], [np.nan, 0.3]]
    )
    assert get_codes(truth.notes) == ["labels_not_in_tree"]
    assert "'my cells'" in truth.notes[0]


@pytest.mark.parametrize(
    ("text", "code", "detail"),
    [
        (
            "sample,b,nk\na,0.1,0.2\nb,0.1,2.5\nc,0.1,0.2\n",
            "fraction_out_of_range",
            "'nk' of sample 'b' is 2.5",
        ),
        (
            "sample,b,nk\na,40,60\nb,0.3,0.7\nc,50,50\n",
            "fraction_out_of_range",
            "percentages throughout",
        ),
        ("sample,b\na,1200\nb,800\n", "fraction_out_of_range", "--truth-kind relative"),
        ("sample,b\na,-0.1\n", "fraction_out_of_range", "is -0.1"),
        ("sample,b\na,0.1\nb,few\n", "invalid_number", "'b' of sample 'b' contains 'few'"),
        ("sample,b,B cells\na,0.1,0.2\n", "conflicting_values", "'B cells = 0.2'"),
        ("sample,fraction\na,0.1\n", "invalid_fraction_table", "`sample`, `cell_type`"),
        ("b,nk\n0.1,0.2\n", "invalid_fraction_table", "`sample`, `cell_type`"),
    ],
)
def test_rejects_invalid_truth(write_csv, text, code, detail):
    with raises_code(code, detail):
        read_truth(write_csv(text))


def test_relative_truth_is_not_rescaled(write_csv):
    truth = read_truth(write_csv("sample,b\na,1200\nb,800\n"), kind="relative")
    assert truth.fractions.b.tolist() == [1200, 800]


def test_joins_samples_by_name(write_csv):
    path = write_csv("sample,b\nz,0.1\nX1.a,0.2\n7,0.3\nextra,0.4\n")
    truth = read_truth(path, samples=pd.Index(["007", "1-a", "z", "new"]))
    assert truth.fractions.b.to_dict() == {"007": 0.3, "1-a": 0.2, "z": 0.1}
    assert get_codes(truth.notes) == [
        "sample_names_aligned",
        "samples_missing",
        "extra_samples_ignored",
    ]
    with raises_code("sample_name_mismatch", "'p', 'q'"):
        read_truth(path, samples=pd.Index(["p", "q"]))


def test_exact_sample_names_take_priority(write_csv):
    truth = read_truth(
        write_csv("sample,b\n1,0.1\n001,0.2\n"), samples=pd.Index(["001", "01", "1"])
    )
    assert truth.fractions.b.to_dict() == {"001": 0.2, "1": 0.1}


def test_selects_one_of_several_datasets(write_csv):
    path = write_csv(
        "dataset.name,sample.id,cell.type,measured\nA,s,B.cells,0.1\nB,s,B.cells,0.2\n"
    )
    assert list(read_truths(path)) == ["A", "B"]
    assert read_truth(path, dataset="B").fractions.b.tolist() == [0.2]
    with raises_code("ambiguous_dataset", "'A', 'B'"):
        read_truth(path, dataset="C")


def test_predictions_accept_any_value(write_csv):
    [(key, frame)] = read_predictions(write_csv("sample,B cells,own\n001,-3,250\n")).items()
    assert key == ("mine", "")
    assert frame.to_dict("index") == {"001": {"b": -3, "own": 250}}
    path = write_csv("method,sample,cell_type,estimate\nx,s,b,1\ny,s,b,2\n")
    assert list(read_predictions(path)) == [("x", ""), ("y", "")]
    path = write_csv("dataset,sample,b\nAA,s1,1\nAA,s2,1\naa,s3,2\n")
    assert list(read_predictions(path)) == [("mine", "AA")]


def test_reads_sample_table(write_csv):
    path = write_csv("Group;Patient ID;library\nTreated;01;b\nTreated;;NA\ntreated;02;a\n")
    table = read_samples(path, pd.Index(["a", "b", "NA", "absent"]))
    assert table.Group.fillna("?").tolist() == ["Treated", "Treated", "Treated", "?"]
    assert table.subject.fillna("?").tolist() == ["02", "01", "?", "?"]
    with raises_code("conflicting_sample_rows", "'a'"):
        read_samples(write_csv("sample,group\na,x\na,y\n"), pd.Index(["a"]))


def test_reads_truth_and_predictions_from_one_table():
    combined = pd.DataFrame(
        {"sample": ["a", "b"], "cell_type": "nk", "prediction": [0.5, 0.6], "measured": [0.1, 0.2]}
    )
    assert read_truth(combined).fractions["nk"].tolist() == [0.1, 0.2]
    assert read_predictions(combined)["predictions", ""]["nk"].tolist() == [0.5, 0.6]


@pytest.mark.parametrize(
    ("label", "cell_type"),
    [
        ("Live/CD3+/CD8+ T cells | Freq. of Live (%)", "cd8_t"),
        ("CD8+ T cells (% of leukocytes)", "cd8_t"),
        ("% of CD8+ T cells", "cd8_t"),
        ("Live/CD3+/CD8+ T cells | Freq. of Parent (%)", None),
        ("CD8+ T cells (% of T cells)", None),
        ("CD8+ T cells (% CD3)", None),
        ("CD8 T cells % of CD3+", None),
        ("cd8_pct_of_cd3", None),
        ("% NK of lymphocytes", None),
        ("Lymphocytes/NK | Freq. of Lymphocytes", None),
        ("NK cells, % of live CD45+", "nk"),
        ("percent_monocytes", "monocyte"),
    ],
)
def test_distinguishes_parent_gate_from_sample_fraction(label, cell_type):
    table = pd.DataFrame({"sample": ["p1", "p2"], label: [12, 30]})
    assert list(read_truth(table).fractions) == [cell_type or label]


def test_cell_counts_are_not_read_as_percentages(write_csv):
    combined = (
        "sample,NEUT#,NEUT%,Lymphocytes (10^9/L),Monocytes | Count\na,4.2,60,2,50\nb,3,55,1,70\n"
    )
    assert read_truth(write_csv(combined)).fractions.to_dict("list") == {"neutrophil": [0.6, 0.55]}
    for text in ("sample,B cells (cells/uL)\na,50\nb,70\n", "sample,cell,count\na,b,50\nb,b,70\n"):
        with raises_code("truth_is_counts"):
            read_truth(write_csv(text))
        assert read_truth(write_csv(text), kind="relative").fractions.b.tolist() == [50, 70]


def test_detects_parent_gate_from_value_column_or_totals(write_csv):
    truth = read_truth(write_csv("sample,population,% of parent\na,CD8,50\nb,CD8,70\n"))
    assert list(truth.fractions) == ["CD8 (% of parent)"]
    assert truth.notes[-1].code == "parent_gate_fractions"
    note = read_truth(write_csv("sample,t,cd4_t,cd8_t\na,50,60,35\n")).notes[-1]
    assert (note.code, note.severity) == ("inconsistent_totals", "warning")


@pytest.mark.parametrize(
    "text",
    [
        "patient,library,b\np,s1,.1\nq,s2,.2\n",
        "sample,cohort,b\ns1,A,.1\ns2,B,.2\n",
        "sample,b\ns1.fcs,.1\ns2.fcs,.2\n",
    ],
)
def test_matches_truth_to_expected_samples(write_csv, text):
    truth = read_truth(write_csv(text), samples=pd.Index(["s1", "s2"]))
    assert truth.fractions.b.to_dict() == {"s1": 0.1, "s2": 0.2}


def test_reads_transposed_sample_table_and_matches_bam_paths(write_csv):
    table = read_samples(write_csv("id,a,b,c\ngroup,None,N/A,x\n"), pd.Index(["a", "b", "c"]))
    assert table.group.fillna("?").tolist() == ["None", "?", "x"]
    files = pd.Index(["run/a.bam", "run/b_Aligned.sortedByCoord.out.bam"])
    assert read_samples(write_csv("sample,group\nb,y\na,x\n"), files).group.tolist() == ["x", "y"]


def test_resolves_labels_in_custom_tree(write_csv):
    tree = DEFAULT_TREE.extend([CellType("gc_b", "Germinal centre B", "b", aliases=("GCB",))])
    path = write_csv("sample,B cells (%),GCB (%)\na,10,60\n")
    truth = read_truth(path, samples=pd.Index(["a"]), tree=tree)
    assert truth.tree is tree
    assert truth.fractions.to_dict("list") == {"b": [0.1], "gc_b": [0.6]}
    assert "inconsistent_totals" in get_codes(truth.notes)
    assert list(read_predictions(path, tree=tree)["mine", ""]) == ["b", "gc_b"]
    assert list(read_truth(path).fractions) == ["b", "GCB (%)"]


@pytest.mark.parametrize(
    "text",
    [
        "sample,Neutrophils,Lymphocytes,Monocytes\na,4.1,2.1,0.5\nb,5.2,1.4,0.6\n",
        "sample,NEUT,LYMPH\na,4.1,2.1\nb,12.2,1.4\n",
        "sample,neutrophil,monocyte,t,b,nk\na,4.1,.5,1.4,.2,.3\nb,3,.4,1.1,.3,.2\n",
        "sample,b,t,nk\na,45,80,12\nb,20,31,7\n",
        "sample,b,t\na,450,1800\nb,200,310\n",
    ],
)
def test_rejects_counts_under_plain_headings(write_csv, text):
    with raises_code("truth_is_counts", "--truth-kind relative", "(%)"):
        read_truth(write_csv(text))
    assert read_truth(write_csv(text), kind="relative").fractions.max(axis=None) > 4


def test_reads_differential_count_in_whole_percentages(write_csv):
    truth = read_truth(
        write_csv("sample,Neutrophils,Lymphocytes,Monocytes\na,61,31,9\nb,55,35,6\n")
    )
    assert truth.fractions.neutrophil.tolist() == [0.61, 0.55]


def test_percent_heading_determines_unit(write_csv):
    truth = read_truth(write_csv("sample,Tregs (%),pDC (%)\na,0.75,0.25\nb,0.5,0.5\n"))
    assert truth.fractions.regulatory_t.tolist() == [0.0075, 0.005]
