"""Type aliases that several layers use."""

from collections.abc import Mapping
from typing import Any

import numpy as np

Arrays = Mapping[str, np.ndarray]  # a task's result, or one of its stored arguments
Summary = Mapping[str, Any]  # the content of an analysis's summary.json
