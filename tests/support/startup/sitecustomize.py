"""Python imports this into every process that a test starts, as conftest.py puts it on PYTHONPATH.

Those processes spend most of their lives on imports. This is what `tune_own_process` does for
Loopsight's, without the cost of importing it.
"""

import gc
import sys

gc.set_threshold(50_000)
sys.modules.setdefault("rfc3987_syntax", None)
