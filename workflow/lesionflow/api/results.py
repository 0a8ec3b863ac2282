"""What the Python functions return. The columns of each table are in docs/reference/results.md."""

from dataclasses import dataclass
from typing import Any, Self

import pandas as pd
from nibabel import Nifti1Image

from lesionflow.core.result import Result
from lesionflow.core.spatial import IndexedVolume
from lesionflow.exceptions import InputError, format_suggestion
from lesionflow.storage.nifti import create_nifti_image
from lesionflow.utils.typing import Arrays


@dataclass(frozen=True, repr=False)
class AnalysisResult:
    """The result of an analysis.

    Attributes
    ----------
    summary
        The settings that were used, and scalars such as each score's accuracy.
    tables
        Every table by name. Each is also a property.
    draws
        The replicates and permutations that the report's figures show.
    maps
        Brain maps by score and name, in compact form. `get_image` returns one as an image.
    fitted
        The models of a prognosis by target, for `lesionflow.predict`.
    """

    summary: dict[str, Any]
    tables: dict[str, pd.DataFrame]
    draws: dict[str, pd.DataFrame]
    maps: dict[str, dict[str, IndexedVolume]]
    fitted: dict[str, tuple[Arrays, dict[str, Any]]]

    @classmethod
    def from_result(cls, result: Result) -> Self:
        return cls(result.summary, result.tables, result.draws, result.maps, result.fitted)

    def get_image(self, name: str, score: str | None = None) -> Nifti1Image:
        """Return a brain map as the image that the workflow would write.

        Parameters
        ----------
        name
            The map, such as ``"stat"`` or ``"shapley_detected"``.
        score
            Its score, or in anomaly mapping its group. Required if there are several.

        Raises
        ------
        InputError
            If the result has no such map.
        """
        if not self.maps:
            raise InputError("this result has no maps. Give the analysis `masks` or an `atlas`.")
        if score is None and len(self.maps) == 1:
            [score] = self.maps
        if score is None or score not in self.maps:
            raise InputError(f"score={score!r} has no maps. {format_suggestion(score, self.maps)}")
        if name not in self.maps[score]:
            raise InputError(
                f"there is no map {name!r}. {format_suggestion(name, self.maps[score])}"
            )
        brain_map = self.maps[score][name]
        return create_nifti_image(brain_map.grid, brain_map.volume)

    def __repr__(self) -> str:
        map_names = list(dict.fromkeys(name for maps in self.maps.values() for name in maps))
        return f"{type(self).__name__}(tables={list(self.tables)}, maps={map_names})"

    def _get_table(self, name: str) -> pd.DataFrame:
        if name not in self.tables:
            raise AttributeError(
                f"these settings give no table {name!r}. The tables are {list(self.tables)}."
            )
        return self.tables[name]


class MsaResult(AnalysisResult):
    """The result of `lesionflow.msa`."""

    @property
    def regions(self) -> pd.DataFrame:
        """A row per score and region, with its value and whether it is `detected`."""
        return self._get_table("regions")

    @property
    def depths(self) -> pd.DataFrame:
        """A row per score, depth and region. Only the kernel predictor has it."""
        return self._get_table("depths")

    @property
    def predictions(self) -> pd.DataFrame:
        """A row per score and participant, with the observed and the held-out predicted score."""
        return self._get_table("predictions")

    @property
    def pairs(self) -> pd.DataFrame:
        """A row per pair of regions that are damaged together."""
        return self._get_table("pairs")

    @property
    def interactions(self) -> pd.DataFrame:
        """A row per score and pair of regions. It needs ``interactions=True``."""
        return self._get_table("interactions")

    @property
    def comparisons(self) -> pd.DataFrame:
        """The classic measures of each score and region. It needs ``comparisons=True``."""
        return self._get_table("comparisons")

    @property
    def left_out(self) -> pd.DataFrame:
        """A row per score and participant who was not analysed, with the reason."""
        return self._get_table("left_out")


class VlsmResult(AnalysisResult):
    """The result of `lesionflow.vlsm`."""

    @property
    def regions(self) -> pd.DataFrame:
        """A row per score and region, with its value and whether it is `detected`."""
        return self._get_table("regions")

    @property
    def clusters(self) -> pd.DataFrame:
        """A row per cluster of detected voxels. It needs ``level='voxel'``."""
        return self._get_table("clusters")

    @property
    def left_out(self) -> pd.DataFrame:
        """A row per score and participant who was not analysed, with the reason."""
        return self._get_table("left_out")


class SvrLsmResult(VlsmResult):
    """The result of `lesionflow.svr_lsm`."""

    @property
    def predictions(self) -> pd.DataFrame:
        """A row per score and participant, with the observed and the held-out predicted score."""
        return self._get_table("predictions")


class DecodingResult(AnalysisResult):
    """The result of `lesionflow.decoding`."""

    @property
    def regions(self) -> pd.DataFrame:
        """A row per score and region, with its value and whether it is `detected`."""
        return self._get_table("regions")

    @property
    def combinations(self) -> pd.DataFrame:
        """A row per set of features, with its accuracy."""
        return self._get_table("combinations")

    @property
    def contributions(self) -> pd.DataFrame:
        """Each region's contribution to the combinations of each order."""
        return self._get_table("contributions")

    @property
    def orders(self) -> pd.DataFrame:
        """The accuracy of single regions, pairs and triples."""
        return self._get_table("orders")

    @property
    def redundancy(self) -> pd.DataFrame:
        """A row per pair of regions, with the redundancy of their information."""
        return self._get_table("redundancy")

    @property
    def left_out(self) -> pd.DataFrame:
        """A row per score and participant who was not analysed, with the reason."""
        return self._get_table("left_out")


class PrognosisResult(AnalysisResult):
    """The result of `lesionflow.prognosis`."""

    @property
    def models(self) -> pd.DataFrame:
        """A row per target and model, with its held-out accuracy."""
        return self._get_table("models")

    @property
    def predictors(self) -> pd.DataFrame:
        """A row per target and predictor, with its tests."""
        return self._get_table("predictors")

    @property
    def components(self) -> pd.DataFrame:
        """A row per principal component in the final model."""
        return self._get_table("components")

    @property
    def predictions(self) -> pd.DataFrame:
        """A row per score and participant, with the observed and the held-out predicted score."""
        return self._get_table("predictions")

    @property
    def left_out(self) -> pd.DataFrame:
        """A row per score and participant who was not analysed, with the reason."""
        return self._get_table("left_out")


class AnomalyResult(AnalysisResult):
    """The result of `lesionflow.anomaly`."""

    @property
    def individual(self) -> pd.DataFrame:
        """A row per participant and region, with its anomaly."""
        return self._get_table("individual")

    @property
    def regions(self) -> pd.DataFrame:
        """A row per group and region, with its test against the controls."""
        return self._get_table("regions")

    @property
    def top_regions(self) -> pd.DataFrame:
        """How often each region is among the most anomalous of a group's participants."""
        return self._get_table("top_regions")

    @property
    def normal_range(self) -> pd.DataFrame:
        """The mean and standard deviation of each region's anomaly in the controls."""
        return self._get_table("normal_range")

    @property
    def importance(self) -> pd.DataFrame:
        """Each region's weight in the classification of each column."""
        return self._get_table("importance")

    @property
    def projection(self) -> pd.DataFrame:
        """Each patient's first two principal components, for each classified column."""
        return self._get_table("projection")

    @property
    def left_out(self) -> pd.DataFrame:
        """A row per participant who was not analysed, with the reason."""
        return self._get_table("left_out")


class SimulationResult(AnalysisResult):
    """The result of `lesionflow.simulation`."""

    @property
    def cells(self) -> pd.DataFrame:
        """A row per grid cell and method, with its error rates."""
        return self._get_table("cells")

    @property
    def overall(self) -> pd.DataFrame:
        """A row per method, pooled over the grid."""
        return self._get_table("overall")

    @property
    def models(self) -> pd.DataFrame:
        """A row per simulated ground truth and method."""
        return self._get_table("models")

    @property
    def comparisons(self) -> pd.DataFrame:
        """Paired comparisons between methods."""
        return self._get_table("comparisons")

    @property
    def calibration(self) -> pd.DataFrame:
        """The share of true regions in each bin of inclusion probability."""
        return self._get_table("calibration")


class ShapleyResult(AnalysisResult):
    """The result of `lesionflow.shapley`."""

    @property
    def regions(self) -> pd.DataFrame:
        """A row per player, with `shapley` and its Monte Carlo error `mc_error`."""
        return self._get_table("regions")

    @property
    def interactions(self) -> pd.DataFrame:
        """The matrix of pairwise interactions. It needs ``interactions=True``."""
        return self._get_table("interactions")
