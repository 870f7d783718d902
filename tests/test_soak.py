import sys

import pytest
from rig import ROOT, run


@pytest.mark.slow
def test_a_short_soak_loses_nothing():
    assert "passed" in run(sys.executable, ROOT / "tests/soak.py", "--minutes=1", "--pace=1.5", timeout=600)
