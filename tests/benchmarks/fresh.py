"""Times a call in a new process, as a user meets it: imports, graph building and all."""

import gc
import json
import resource
import subprocess
import sys
import time
from importlib import import_module


def in_new_process(function, *arguments):
    """The result of a module-level function, with the process's peak memory in MB."""
    module = function.__globals__["__spec__"].name
    command = [sys.executable, "-m", __name__, module, function.__name__, json.dumps(arguments)]
    done = subprocess.run(command, capture_output=True, text=True)
    if done.returncode:
        raise RuntimeError(done.stderr)
    return json.loads(done.stdout.splitlines()[-1])


def timed(function, *arguments, **keywords):
    # With PyMC loaded a full collection takes 0.1 s, and would land on some call by chance.
    gc.collect()
    start = time.perf_counter()
    result = function(*arguments, **keywords)
    return time.perf_counter() - start, result


def run_parts(*parts):
    """Run the parts named on the command line, or all."""
    for part in parts:
        if part.__name__ in sys.argv[1:] or len(sys.argv) == 1:
            print(f"\n{part.__doc__}", flush=True)
            part()


if __name__ == "__main__":
    outcome = getattr(import_module(sys.argv[1]), sys.argv[2])(*json.loads(sys.argv[3]))
    print(json.dumps([outcome, resource.getrusage(resource.RUSAGE_SELF).ru_maxrss / 1024]))
