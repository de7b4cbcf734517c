import json
import pickle

from mixtruth.core.errors import InputError
from mixtruth.core.notes import Note, find_note

NOTE = Note("leakage", "warning", "Trained on this dataset.")


def test_note_is_usable_as_its_message():
    assert NOTE == "Trained on this dataset."
    assert json.dumps([NOTE]) == '["Trained on this dataset."]'
    assert find_note([Note("other", "info", "Text."), NOTE], "leakage") is NOTE


def test_codes_survive_pickling_for_cluster_workers():
    note, error = pickle.loads(pickle.dumps((NOTE, InputError("Invalid.", code="invalid_unit"))))
    assert (note, note.code, note.severity) == (NOTE, "leakage", "warning")
    assert (str(error), error.code) == ("Invalid.", "invalid_unit")
