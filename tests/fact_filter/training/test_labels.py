from fact_filter.model.inputs import CLASSIFIER_INPUTS, TABLE_INPUTS
from fact_filter.training import labels


def test_each_usual_input_has_a_title_of_its_own_and_its_unit():
    names = {*CLASSIFIER_INPUTS, *TABLE_INPUTS}
    assert not names - labels._LABELS.keys()
    assert len(set(map(labels.input_title, names))) == len(names)
    assert labels.input_label("soft_width") == "soft width (mm)"
