"""What a whole command costs."""

import subprocess
import sys
import time
from collections.abc import Sequence

# Runs the command, and prints its peak memory. Asked of a child of this large process, the peak would be this one's.
_MEASURED = "import resource as r, subprocess as s, sys; s.check_call(sys.argv[1:]); print(r.getrusage(-1).ru_maxrss)"


def measured(command: Sequence[object]) -> tuple[float, float]:
    """Seconds, and peak memory in MB."""
    started_s = time.perf_counter()
    done = subprocess.run([sys.executable, "-c", _MEASURED, *map(str, command)], capture_output=True, text=True)
    if done.returncode:
        sys.exit(done.stderr)
    return time.perf_counter() - started_s, int(done.stdout.split()[-1]) * 1024 / 1e6
