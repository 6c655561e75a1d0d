"""The wait for a long `cc.solve` on two cores, against that on one. It needs Linux, and an idle machine."""

import numpy as np

from benchmarks.weighted.reach import measured

# Each takes over 10 seconds on one core.
MODELS = ("items-large", "graded-large", "poll", "sparse-horseshoe", "slopes-small", "predators", "slopes-logistic")


def main() -> None:
    print("| Model | One core | Two cores | Gain | Same answer |\n|---|--:|--:|--:|---|")
    gains = []
    for name in MODELS:
        one, two = (measured(name, {}, cores) for cores in (1, 2))
        gains.append(one["wall_seconds"] / two["wall_seconds"])
        is_same = all(one[key] == two[key] for key in ("error", "log_evidence"))
        waits = f"{one['wall_seconds']:.0f} s | {two['wall_seconds']:.0f} s"
        print(f"| {name} | {waits} | {gains[-1]:.2f} × | {'yes' if is_same else 'NO'} |", flush=True)
    print(f"\nThe median gain is {np.median(gains):.2f}.")


if __name__ == "__main__":
    main()
