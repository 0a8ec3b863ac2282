import os
from pathlib import Path

import numpy as np
import pandas as pd
import pytest


@pytest.fixture(scope="session")
def data():
    directory = os.environ.get("LESIONFLOW_TEST_DATA")
    if not directory:
        pytest.skip("set LESIONFLOW_TEST_DATA to the directory of public test data")
    return Path(directory).resolve()


@pytest.fixture(scope="session")
def fma(data):
    """The two cohorts of Ofir-Geva et al. (2022)."""
    return {side: pd.read_csv(data / f"fma/{side}.csv") for side in ("lhd", "rhd")}


@pytest.fixture(scope="session")
def mricron():
    directory = Path("/usr/share/mricron/templates")
    if not directory.is_dir():
        pytest.skip("install Debian's mricron-data")
    return directory


@pytest.fixture(scope="session")
def soop_table(data):
    """The people of the Stroke Outcome Optimization Project with an NIHSS: id, score and 31 regions."""
    participants = pd.read_csv(data / "soop/participants.tsv", sep="\t").dropna(subset="nihss")
    damage = pd.read_csv(data / "soop/artery.tsv", sep="\t").drop(columns="lesion_volume")
    return participants[["participant_id", "nihss"]].merge(damage)


@pytest.fixture(scope="session")
def rest(data):
    """Resting-state series of 17 controls, then 44 patients: (people, volumes, regions)."""
    from scipy.io import loadmat

    return np.array([loadmat(path)[path.stem] for path in sorted(data.glob("rest/*.mat"))])


@pytest.hookimpl(wrapper=True)
def pytest_runtest_makereport():
    """In CI, a test that skips because data or a program is missing fails."""
    report = yield
    if report.skipped and os.environ.get("CI"):
        report.outcome, report.longrepr = "failed", f"skipped in CI: {report.longrepr[2]}"
    return report
