from benchmarks.ontology_labels import read_labelled_rows, score_labels
from mixtruth.core.ontology import PREFIXES, load_ontology
from mixtruth.geo.ontology.ranking import get_attribute_settings
from mixtruth.geo.ontology.vocabulary import get_term_id, load_cell_line_origins, load_settings

TARGETS = {"cell_type": (0.93, 0.85), "tissue": (0.95, 0.88), "disease": (0.90, 0.60)}


def test_precision_and_recall(shared):
    scores = score_labels(read_labelled_rows(shared))
    for attribute, (precision, recall) in TARGETS.items():
        assert scores.loc[attribute, "precision"] >= precision, attribute
        assert scores.loc[attribute, "recall"] >= recall, attribute


def test_vocabulary_names_only_current_terms():
    term_ids = {term for origin in load_cell_line_origins().values() for term in origin if term}
    term_ids |= {
        get_term_id("disease", name) for name in load_settings()["disease"]["organ_cancers"]
    }
    for attribute in PREFIXES:
        settings = get_attribute_settings(attribute)
        term_ids |= {*settings.generic, *settings.organs, *settings.organs.values()}
    assert term_ids <= load_ontology().names.keys()
