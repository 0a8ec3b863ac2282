"""The entry points of `method: msa`, which dispatch to the selected predictor's `plan` module."""

from types import ModuleType

from lesionflow.core.settings import check_score_ranges
from lesionflow.methods.base import AnalysisContext, DetectorSpec, Plan
from lesionflow.methods.msa.kernel import plan as kernel_plan
from lesionflow.methods.msa.retrained import plan as retrained_plan
from lesionflow.methods.msa.retrained.interactions import add_optional_tables
from lesionflow.methods.msa.settings import MsaSettings
from lesionflow.methods.msa.sparse import plan as sparse_plan


def check_analysis(settings: MsaSettings, context: AnalysisContext) -> None:
    """Raise `InputError` if a score has no range, or the selected predictor cannot run."""
    check_score_ranges(context.scales, settings.score, "a Shapley analysis")
    _get_plan_module(settings).check_analysis(settings, context)


def create_plan(settings: MsaSettings, context: AnalysisContext) -> Plan:
    """Return the predictor's plan, extended by any `interactions` and `comparisons`."""
    plan = _get_plan_module(settings).create_plan(settings, context)
    if settings.interactions or settings.comparisons:
        return add_optional_tables(plan, settings, context)
    return plan


def create_detector(settings: MsaSettings, context: AnalysisContext) -> DetectorSpec:
    return _get_plan_module(settings).create_detector(settings, context)


def _get_plan_module(settings: MsaSettings) -> ModuleType:
    return {"kernel": kernel_plan, "sparse": sparse_plan}.get(settings.predictor, retrained_plan)
