"""The report section of `method: msa`, dispatched by predictor."""

from lesionflow.core.result import Result
from lesionflow.report.html.section import Section
from lesionflow.report.sections.msa import kernel, retrained, sparse
from lesionflow.report.sections.msa.interactions import add_optional_results


def build_section(section: Section, result: Result) -> None:
    modules = {"kernel": kernel, "sparse": sparse}
    module = modules.get(result.summary["settings"]["predictor"], retrained)
    module.build_section(section, result)
    add_optional_results(section, result)
