"""Run the command given as arguments, and print its seconds, peak bytes and exit status.

A child's peak memory starts at its parent's, so commands are started by this small process rather than by the
benchmark, which has loaded whole models.
"""

import os
import sys
import time

if __name__ == "__main__":
    start = time.perf_counter()
    stdout_to_stderr = [(os.POSIX_SPAWN_DUP2, 2, 1)]
    child = os.posix_spawn(sys.argv[1], sys.argv[1:], os.environ, file_actions=stdout_to_stderr)
    _, status, usage = os.wait4(child, 0)
    seconds = time.perf_counter() - start
    bytes_per_unit = 1 if sys.platform == "darwin" else 1024
    print(seconds, usage.ru_maxrss * bytes_per_unit, os.waitstatus_to_exitcode(status))
