"""Time srekit and its peers side by side. Run nothing else meanwhile."""

import argparse
from pathlib import Path

import against_kaldi
import commands
import factor_analysis
import paper_sizes
from comparing import comparing
from embeddings import embeddings
from growth import growth, growth_in_use, sums
from harness import ROOT, Bench, product_peak
from threadpoolctl import threadpool_limits

USUAL = {
    "recipe": against_kaldi.recipe,
    "features": against_kaldi.features,
    "ubm": against_kaldi.ubm_statistics,
    "extractor": against_kaldi.extractor,
    "plda": against_kaldi.plda,
    "embeddings": embeddings,
    "jfa-training": factor_analysis.jfa_training,
    "jfa-run-time": factor_analysis.jfa_run_time,
}
BENCHMARKS = USUAL | {"growth": growth, "growth-in-use": growth_in_use, "sums": sums}
BENCHMARKS |= {"paper-sre10": paper_sizes.sre10, "paper-sre06": paper_sizes.sre06}
BENCHMARKS |= commands.BENCHMARKS | {"compare": comparing}


def describe(result, peak):
    parts = []
    if result.seconds:
        parts.append(f"{result.seconds:.3g} s" if result.seconds < 100 else f"{result.seconds:.0f} s")
    if result.peer_seconds:
        parts.append(f"{result.peer} {result.peer_seconds:.1f} s, ratio {result.peer_seconds / result.seconds:.1f}")
    if result.flops:
        parts.append(f"{100 * result.flops / result.seconds / 1e9 / peak:.0f}% of the peak, {peak:.0f} GFLOP/s")
    return f"{result.work}: " + "; ".join(filter(None, [*parts, result.remark]))


def main():
    parser = argparse.ArgumentParser(prog="tests/bench/run.sh", description=__doc__)
    parser.add_argument("names", nargs="*", help=f"of {', '.join(BENCHMARKS)} (default: the first {len(USUAL)})")
    parser.add_argument("--work", type=Path, default=ROOT / ".bench", help="for up to 25 GB (default: .bench)")
    parser.add_argument("--shared", type=Path, default=ROOT.parent / "shared", help="has libri8k/ and peers/")
    parser.add_argument("--reuse-peers", action="store_true", help="take the peers' times from the last run")
    parser.add_argument("--earlier", type=Path, metavar="CHECKOUT", help="time its commands beside ours")
    parser.add_argument("--share", type=float, default=1, help="of the made-up files, trials or speakers")
    args = parser.parse_args()
    if unknown := set(args.names) - BENCHMARKS.keys():
        parser.error(f"no benchmark {unknown.pop()}")
    threadpool_limits(1)
    args.work.mkdir(parents=True, exist_ok=True)
    earlier = args.earlier and args.earlier.absolute()
    bench = Bench(args.work.absolute(), args.shared.absolute(), args.reuse_peers, earlier, args.share)
    for name in args.names or USUAL:
        before = product_peak()
        for result in BENCHMARKS[name](bench):
            print(describe(result, result.flops and (before + product_peak()) / 2), flush=True)


if __name__ == "__main__":
    main()
