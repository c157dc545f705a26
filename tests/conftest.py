import os

os.environ.setdefault("OMP_WAIT_POLICY", "PASSIVE")  # spinning OpenMP threads crawl on a busy machine
os.environ.setdefault("ORT_DISABLE_TELEMETRY", "1")

import pandas as pd
import pytest

from proxymine.analyses.demo import adult_path


@pytest.fixture(scope="session")
def adult():
    return pd.read_csv(adult_path())
