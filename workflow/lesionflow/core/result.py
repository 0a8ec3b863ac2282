"""An analysis's result, as the methods produce it and the report reads it."""

from dataclasses import dataclass, field
from typing import TYPE_CHECKING, Any

from lesionflow.core.spatial import IndexedVolume
from lesionflow.utils.typing import Arrays

if TYPE_CHECKING:
    import pandas as pd


@dataclass(frozen=True)
class Result:
    """An analysis in memory. Its tables are also attributes: `result.regions`."""

    summary: dict[str, Any]
    tables: dict[str, "pd.DataFrame"]
    draws: dict[str, "pd.DataFrame"] = field(default_factory=dict, repr=False)
    maps: dict[str, dict[str, IndexedVolume]] = field(
        default_factory=dict, repr=False
    )  # by score and name
    fitted: dict[str, tuple[Arrays, dict[str, Any]]] = field(
        default_factory=dict, repr=False
    )  # by score

    def __getattr__(self, name: str) -> "pd.DataFrame":
        try:
            return self.__dict__["tables"][name]
        except KeyError:
            raise AttributeError(name) from None
