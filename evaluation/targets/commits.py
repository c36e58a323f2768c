"""Check consecutive commits of Liger-Kernel for a target, each as a pull request against its parent.

    python evaluation/targets/commits.py CLONE LAST [--commits 30] [--share 1] [--target sm_90]

The interpreter needs torch, Triton, transformers and pytest. All checks share one testbed, as the steps of a bisection
do, so that a kernel is compiled once for all commits.
"""

import argparse
import os
import subprocess
from collections import Counter
from contextlib import closing
from itertools import pairwise
from pathlib import Path

from regress.model.context import Origin, Shard
from regress.model.options import Options
from regress.model.settings import Settings
from regress.pipeline.base_commit import open_testbed
from regress.pipeline.bisect.steps import Steps
from regress.pipeline.request import CheckRequest
from regress.report.headline import headline

OPERATORS = "cross_entropy dyt fused_add_rms_norm geglu jsd kl_div layer_norm poly_norm rms_norm softmax swiglu tvd"


def git(clone, *words):
    return subprocess.run(["git", *words], cwd=clone, check=True, capture_output=True, text=True).stdout.strip()


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("clone", type=Path)
    parser.add_argument("last")
    parser.add_argument("--commits", type=int, default=30)
    parser.add_argument("--share", type=int, default=1, help="run every Nth test")
    parser.add_argument("--target", default="sm_90")
    asked = parser.parse_args()
    clone = asked.clone.resolve()
    suite = tuple(f"test/transformers/test_{name}.py" for name in OPERATORS.split())
    shard = Shard(1, asked.share) if asked.share > 1 else None
    options = Options(suite=suite, target=(asked.target,), shard=shard, exclude=("dtensor",))  # Those start processes.
    request = CheckRequest(clone, os.environ, options, Settings(), None, Origin())
    commits = git(clone, "rev-list", "--first-parent", "--reverse", f"-{asked.commits + 1}", asked.last).split()
    with closing(open_testbed(request)) as testbed:
        steps = Steps(request, testbed)
        for base, head in pairwise(commits):
            report, _ = steps.measure(base, head, own_suites=True)
            edits_source = bool(git(clone, "diff", "--name-only", base, head, "--", "src"))
            moved = [each for each in report.kernels if each.status != "same"]
            operators = {each.case.suite for each in report.kernels}
            print(git(clone, "log", "-1", "--format=%h %s", head), "(edits src/)" * edits_source)
            print(f"  {report.gate}: {' · '.join(headline(report)[1:])}; {len(operators)} operators")
            refusals = Counter(each.refusal for each in report.results if each.refusal)
            for note, count in [*refusals.most_common(6), *Counter(report.problems).items()]:
                print(f"    {count} {note.code}: {note.message[:200]}")
            changes = Counter((each.name, each.status, each.finding, each.notes) for each in moved)
            for (name, status, finding, notes), count in changes.items():
                print(f"    {count} {status}: {name}", finding.message if finding else "", *notes)
            print(end="", flush=True)


if __name__ == "__main__":
    main()
