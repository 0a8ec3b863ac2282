"""Lookup of scikit-learn regressors by name."""

from functools import cache
from typing import Any

from sklearn.utils import all_estimators

from lesionflow.exceptions import InputError, format_suggestion


@cache
def get_regressor_class(name: str) -> Any:
    """Return the regressor class `name`. A module prefix is ignored, and never imported."""
    classes_by_name = dict(all_estimators("regressor"))
    class_name = name.rpartition(".")[2]
    if class_name not in classes_by_name:
        raise InputError(
            f"scikit-learn has no regressor {name!r}. {format_suggestion(name, classes_by_name)}"
        )
    return classes_by_name[class_name]
