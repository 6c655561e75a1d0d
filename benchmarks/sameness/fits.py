"""`compare` on pairs of simulated fits: its false alarms, and what it catches."""

import argparse
import sys
import zlib
from collections import Counter

import numpy as np

import conjcheck as cc
from tests.claims.manual import SAMENESS_FITS
from tests.claims.scorecard import Scorecard
from tests.models.ports.fits import PAIRS_OF_FITS


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--share", type=float, default=1, help="of each scenario's runs")
    parser.add_argument("--seed", type=int, default=100)
    options = parser.parse_args()
    scorecard = Scorecard(SAMENESS_FITS)
    for name, pair in PAIRS_OF_FITS.items():
        rng = np.random.default_rng([zlib.crc32(name.encode()), options.seed])
        runs = round(options.share * pair.runs)
        verdicts = Counter(str(cc.compare(*pair.draws(rng)).verdict) for _ in range(runs))
        print(name, runs, dict(verdicts), file=sys.stderr, flush=True)
        if pair.are_same:
            scorecard.add("false alarms", verdicts["disagree"], runs)
        else:
            scorecard.add("caught", verdicts["disagree"], runs)
    scorecard.finish()


if __name__ == "__main__":
    main()
