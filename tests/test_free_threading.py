import subprocess
import sys
import sysconfig

import pytest


@pytest.mark.skipif(not sysconfig.get_config_var("Py_GIL_DISABLED"), reason="this build has a GIL")
def test_no_import_turns_the_gil_on(monkeypatch):
    monkeypatch.delenv("PYTHON_GIL", raising=False)
    code = """
import sys, tfproto, tfproto.cli
from tfproto import events, examples, messages, records, tensors

examples.parse([messages.Example()], {"x": examples.VarLenFeature("int64")})
print(sys._is_gil_enabled())
"""
    assert subprocess.check_output([sys.executable, "-c", code], text=True) == "False\n"
