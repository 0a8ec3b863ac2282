"""The section module of each method, by name: importing one loads Matplotlib, so that is deferred."""

SECTION_MODULES = {
    "msa": "lesionflow.report.sections.msa.dispatch",
    "vlsm": "lesionflow.report.sections.vlsm",
    "svr_lsm": "lesionflow.report.sections.vlsm",
    "decoding": "lesionflow.report.sections.decoding",
    "prognosis": "lesionflow.report.sections.prognosis",
    "anomaly": "lesionflow.report.sections.anomaly",
    "simulation": "lesionflow.report.sections.simulation",
    "compare": "lesionflow.report.sections.compare",
}
