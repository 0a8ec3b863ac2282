"""The signatures of the Python functions, and their response to invalid arguments."""

import inspect

import pytest

import lesionflow
from lesionflow.methods.registry import METHODS
from support.datasets import FMA, create_damage_table

FUNCTION_NAMES = sorted(METHODS.keys() - {"compare"})  # a call has only one cohort
# These settings select a config entry or split the work into jobs, so a call has no use for them.
WORKFLOW_SETTINGS = {"method", "cohort", "chunk_size", "block_size"}


@pytest.mark.parametrize("name", FUNCTION_NAMES)
def test_every_setting_is_a_documented_keyword(name):
    function = getattr(lesionflow, name)
    parameters = inspect.signature(function).parameters
    assert METHODS[name].model_fields.keys() - WORKFLOW_SETTINGS <= parameters.keys()
    assert all(parameter.kind != parameter.VAR_KEYWORD for parameter in parameters.values())
    documented_names = {line.split(" :")[0] for line in inspect.getdoc(function).splitlines()}
    assert parameters.keys() <= documented_names


@pytest.mark.parametrize("name", FUNCTION_NAMES)
def test_keyword_defaults_equal_the_config_defaults(name):
    fields = METHODS[name].model_fields
    for key, parameter in inspect.signature(getattr(lesionflow, name)).parameters.items():
        # None selects the config's default.
        if key in fields and parameter.default not in (None, parameter.empty):
            default = parameter.default
            actual = list(default) if isinstance(default, tuple) else default
            assert actual == fields[key].get_default(call_default_factory=True), key


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ({"n_jobs": 2}, "cores"),
        ({"dept": 2}, "depth"),
        ({"cores": 0}, "cores"),
        ({"cores": "two"}, "cores"),
        ({"seed": -1}, "seed"),
        ({"seed": 1.5}, "seed"),
        ({"depth": 0}, "depth"),
        ({"scores": ["score"]}, "scores must map"),
        ({"score": "scor"}, "score"),
        ({"data": "table.csv"}, "DataFrame"),
        ({"id": 3}, "id must be"),
        ({"unit": None}, "unit"),
        ({"mask_threshold": 0.5}, "does not apply without `masks`"),
        ({"labels": "labels.tsv"}, "does not apply without `atlas`"),
        ({"masks": "{id}.nii"}, "exactly one source"),
    ],
)
def test_an_invalid_argument_raises_input_error(arguments, message):
    valid_arguments = {
        "data": create_damage_table(),
        "scores": {"score": FMA},
        "regions": list("ABCDEF"),
        "unit": "percent",
    }
    with pytest.raises(lesionflow.InputError, match=message):
        lesionflow.msa(**valid_arguments | arguments)
