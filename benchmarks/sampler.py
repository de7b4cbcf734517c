"""Effective samples per CPU second of the biological sampler, beside hopsy's fastest.

Both draw uniformly from the same bounded mixtures. The figure is for the coordinate that mixes
worst. hopsy gets its best proposal and thinning, and its set-up is not counted; ours runs as
`simulate` calls it, burn-in included.
"""

import argparse
import subprocess
import tempfile
import time
from collections.abc import Sequence
from pathlib import Path

import numpy as np

PEER_THINNINGS = (20, 50, 100, 200)


def compute_min_effective_size(draws: np.ndarray) -> float:
    """Estimate by Geyer's initial positive sequence, capped at the number of draws."""
    n = len(draws)
    spectrum = np.fft.rfft(draws - draws.mean(axis=0), 2 * n, axis=0)
    covariance = np.fft.irfft(np.abs(spectrum) ** 2, axis=0)[: n - n % 2]
    pairs = (covariance[::2] + covariance[1::2]) / covariance[0]
    times = 2 * (pairs * np.cumprod(pairs > 0, axis=0)).sum(axis=0) - 1
    return n / max(times.max(), 1.0)


def measure_peer_rate(low: np.ndarray, high: np.ndarray, steps: int) -> float:
    """Runs in the peers' interpreter."""
    import hopsy

    box = hopsy.Problem(np.r_[np.eye(len(low)), -np.eye(len(low))], np.r_[high, -low])
    problem = hopsy.add_equality_constraints(box, np.ones((1, len(low))), np.ones(1))
    centre = hopsy.compute_chebyshev_center(problem)
    rates = []
    for proposal in (hopsy.UniformCoordinateHitAndRunProposal, hopsy.UniformHitAndRunProposal):
        for thinning in PEER_THINNINGS:
            chain = hopsy.MarkovChain(problem, proposal=proposal, starting_point=centre)
            rng = hopsy.RandomNumberGenerator(1)
            start = time.process_time()
            _, draws = hopsy.sample(chain, rng, n_samples=steps // thinning, thinning=thinning)
            seconds = time.process_time() - start
            rates.append(compute_min_effective_size(draws[0]) / seconds)
    return max(rates)


def main(argv: Sequence[str] | None = None) -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--peers", metavar="PYTHON", help="an interpreter that has hopsy")
    parser.add_argument("--draws", type=int, default=100_000)
    parser.add_argument("--as-peer", type=Path, help=argparse.SUPPRESS)
    arguments = parser.parse_args(argv)
    if arguments.as_peer:
        for bounds in np.load(arguments.as_peer):
            print(measure_peer_rate(*bounds.T, steps=10 * arguments.draws))
        return

    from mixtruth.admixtures.biological import get_published_bounds
    from mixtruth.admixtures.bounds import make_equal_bounds
    from mixtruth.admixtures.challenge import design_in_vitro
    from mixtruth.admixtures.hit_and_run import sample_hit_and_run

    cases = {
        "15 parts in [0.01, 0.25]": make_equal_bounds(map(str, range(15)), 0.01, 0.25),
        "the published model": get_published_bounds(),
    }
    peer_rates = [float("nan")] * len(cases)
    if arguments.peers:
        with tempfile.TemporaryDirectory() as directory:
            np.save(file := Path(directory) / "bounds.npy", np.array(list(cases.values())))
            command = [arguments.peers, "-Wignore", __file__, "--as-peer", str(file)]
            output = subprocess.check_output([*command, "--draws", str(arguments.draws)])
        peer_rates = [float(rate) for rate in output.split()[-len(cases) :]]

    rng = np.random.default_rng(0)
    sample_hit_and_run(get_published_bounds(), 1, rng)  # compiles
    for (name, bounds), hopsy_rate in zip(cases.items(), peer_rates, strict=True):
        start = time.process_time()
        draws = sample_hit_and_run(bounds, arguments.draws, rng)
        seconds = time.process_time() - start
        rate = compute_min_effective_size(draws) / seconds
        print(f"{name}: {rate:,.0f} a second; hopsy {hopsy_rate:,.0f}; {rate / hopsy_rate:.0f}x")

    start = time.process_time()
    design_in_vitro(get_published_bounds(), rng)
    print(f"The in vitro design: {time.process_time() - start:.2f} s")


if __name__ == "__main__":
    main()
