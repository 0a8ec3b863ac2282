"""Lesion-symptom mapping: which brain regions matter for a test score."""

from importlib import import_module
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from lesionflow.api.analyses import analyse
    from lesionflow.api.anomaly import anomaly
    from lesionflow.api.damage import compute_damage_table
    from lesionflow.api.decoding import decoding
    from lesionflow.api.mapping import svr_lsm, vlsm
    from lesionflow.api.msa import compare_localization, msa
    from lesionflow.api.prediction import predict
    from lesionflow.api.prognosis import prognosis
    from lesionflow.api.results import (
        AnalysisResult,
        AnomalyResult,
        DecodingResult,
        MsaResult,
        PrognosisResult,
        ShapleyResult,
        SimulationResult,
        SvrLsmResult,
        VlsmResult,
    )
    from lesionflow.api.shapley import shapley
    from lesionflow.api.simulation import simulation
    from lesionflow.exceptions import InputError

__version__: str
__all__ = [
    "AnalysisResult",
    "AnomalyResult",
    "DecodingResult",
    "InputError",
    "MsaResult",
    "PrognosisResult",
    "ShapleyResult",
    "SimulationResult",
    "SvrLsmResult",
    "VlsmResult",
    "analyse",
    "anomaly",
    "compare_localization",
    "compute_damage_table",
    "decoding",
    "msa",
    "predict",
    "prognosis",
    "shapley",
    "simulation",
    "svr_lsm",
    "vlsm",
]
_MODULES = (
    "exceptions",
    "api.simulation",
    "api.shapley",
    "api.results",
    "api.prognosis",
    "api.prediction",
    "api.msa",
    "api.mapping",
    "api.decoding",
    "api.damage",
    "api.anomaly",
    "api.analyses",
)


def __dir__() -> list[str]:
    return [*__all__, "__version__"]


if not TYPE_CHECKING:  # otherwise a type checker would accept any misspelt name

    def __getattr__(name: str) -> Any:
        """Import on first use, because every job of the workflow pays for what this file imports."""
        if name == "__version__":
            return import_module("importlib.metadata").version("lesionflow")
        if name not in __all__:
            raise AttributeError(f"module 'lesionflow' has no attribute {name!r}")
        modules = (import_module(f"lesionflow.{module}") for module in _MODULES)
        return next(getattr(module, name) for module in modules if hasattr(module, name))
