import subprocess
import sys

PROGRAM = """
import sys
from regress.stats.estimates import Estimate
p = Estimate(2.0, 1.0, 4).p_value()
assert "scipy.special" not in sys.modules
import scipy.special
assert p == scipy.special.stdtr(4, -2.0)
"""


def test_p_values_are_scipy_s_without_its_slow_package_which_still_imports_afterwards():
    subprocess.run([sys.executable, "-c", PROGRAM], check=True)
