"""How often NML refuses designs that are fixed, and designs that follow the responses."""

import numpy as np

from tests.designs import ADAPTIVE, FIXED, smoothed, verdicts

TRIALS = (25, 50, 100, 400)


def main():
    print(f"Refused / noted, at {TRIALS} trials")
    for designs, count in ((FIXED | {"smoothed": smoothed}, 1000), (ADAPTIVE, 100)):
        for name, design in designs.items():
            found = [verdicts(design, n, count, np.random.default_rng([1, n])) for n in TRIALS]
            print(f"{name:32}", *(f"{a:4} /{b:3}" for a, b in found), f" of {count}", flush=True)


if __name__ == "__main__":
    main()
