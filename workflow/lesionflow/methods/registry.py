"""The settings model of each method, by the name that a config gives under `method`."""

from lesionflow.methods.anomaly.settings import AnomalySettings
from lesionflow.methods.base import Analysis
from lesionflow.methods.compare.settings import CompareSettings
from lesionflow.methods.decoding.settings import DecodingSettings
from lesionflow.methods.msa.settings import MsaSettings
from lesionflow.methods.prognosis.settings import PrognosisSettings
from lesionflow.methods.simulation.settings import SimulationSettings
from lesionflow.methods.vlsm.settings import SvrLsmSettings, VlsmSettings

METHODS: dict[str, type[Analysis]] = {
    "msa": MsaSettings,
    "vlsm": VlsmSettings,
    "svr_lsm": SvrLsmSettings,
    "decoding": DecodingSettings,
    "prognosis": PrognosisSettings,
    "anomaly": AnomalySettings,
    "simulation": SimulationSettings,
    "compare": CompareSettings,
}
