"""Running a piece of code in a process that may grow only so much."""

import subprocess
import sys
import textwrap

_PROGRAM = """
import resource, sys
import psutil
from vlmt_common.errors import VlmtError
{imports}
cap = psutil.Process().memory_info().vms + ({megabytes} << 20)
resource.setrlimit(resource.RLIMIT_AS, (cap, cap))
try:
{code}
except VlmtError as error:
    print(error)
"""


def run_capped(imports, code, *args, megabytes):
    """What ``code`` prints, or its VlmtError, with ``megabytes`` of address space beyond what ``imports`` took."""
    program = _PROGRAM.format(imports=imports, code=textwrap.indent(textwrap.dedent(code), "    "), megabytes=megabytes)
    done = subprocess.run([sys.executable, "-c", program, *map(str, args)], capture_output=True, text=True, timeout=300)
    assert (done.returncode, done.stderr) == (0, "")
    return done.stdout.strip()
