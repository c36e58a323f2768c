"""Plant spills, an oversized tile and a new `tl.constexpr` size in ten kernels of a project, and count what is caught.

    python evaluation/targets/planted.py liger|fla CLONE [--plant spills] [--kernel NAME] [--target sm_90]

Each plant is one `regress check` of the clone, with all ten kernels edited. The edits are undone afterwards. A place
counts only if the report blames that very kernel. The interpreter needs torch and Triton, and for fla einops and
transformers.
"""

import argparse
import ast
import json
import subprocess
import sys
import tempfile
from pathlib import Path

#: For each project: what its suite imports, and for each place a file, a kernel, its size argument and a call.
PROJECTS = {
    "liger": (
        "import torch.distributed.tensor\nfrom liger_kernel.transformers import functional as f",
        [
            (f"src/liger_kernel/ops/{file}.py", kernel, "n_cols", call)
            for file, kernel, call in [
                ("softmax", "_softmax_single_block_forward_kernel", "f.liger_softmax(x)"),
                ("rms_norm", "_rms_norm_forward_kernel", "f.liger_rms_norm(x, w, 1e-6)"),
                ("layer_norm", "_layer_norm_forward_kernel", "f.liger_layer_norm(x, w, w, 1e-6)"),
                ("poly_norm", "_poly_norm_forward_kernel", "f.liger_poly_norm(x, w[:3], w[0])"),
                ("fused_add_rms_norm", "_fused_add_rms_norm_forward_kernel", "f.liger_fused_add_rms_norm(x, x, w, 1)"),
                ("sparsemax", "_sparsemax_forward_kernel", "f.liger_sparsemax(x)"),
                ("cross_entropy", "liger_cross_entropy_kernel", "f.liger_cross_entropy(x, labels)"),
                ("kl_div", "_kldiv_kernel_forward", "f.liger_kl_div(x, x)"),
                ("tvd", "_tv_distance_kernel", "f.liger_tvd(x, x)"),
                ("jsd", "_jsd_kernel", "f.liger_jsd(x, x)"),
            ]
        ],
    ),
    "fla": (
        "import fla\nfrom importlib import import_module",
        [
            (f"fla/{file}.py", kernel, size, f"import_module('fla.{file.replace('/', '.')}').{call}")
            for file, kernel, size, call in [
                ("modules/layernorm_gated", "layer_norm_fwd_kernel", "N", "rmsnorm_fn(x, w, None)"),
                ("modules/fused_cross_entropy", "cross_entropy_fwd_kernel", "n_cols", "cross_entropy_loss(x, labels)"),
                ("modules/l2norm", "l2norm_fwd_kernel1", "D", "l2norm(x)"),
                (
                    "ops/utils/logcumsumexp",
                    "logcumsumexp_fwd_kernel",
                    "T",
                    "logcumsumexp_fwd_kernel[(1,)](x, x, n, 16)",
                ),
                (
                    "modules/fused_norm_gate",
                    "layer_norm_gated_fwd_kernel",
                    "T",
                    "rms_norm_gated(x.T, x.T, w[:8], None)",
                ),
                ("modules/token_shift", "token_shift_fwd_kernel_short", "T", "token_shift(x.view(1, -1, 64))"),
                ("modules/activations", "sigmoid_fwd_kernel", "T", "sigmoid(x.view(-1, 64))"),
                ("ops/utils/cumsum", "chunk_local_cumsum_scalar_kernel", "T", "chunk_local_cumsum(x.T[None], 64)"),
                ("ops/utils/pack", "packunpack_sequence_kernel", "D", "pack_sequence(x[None], labels[:2])"),
                ("ops/utils/pooling", "mean_pooling_fwd_kernel", "T", "mean_pooling(x.view(1, -1, 1, 8), 64)"),
            ]
        ],
    ),
}

SUITE = """
@regress.benchmark(n={sizes})
def {name}(n):
    x, w = torch.randn(8, n, device="cuda"), torch.ones(n, device="cuda")
    labels = torch.arange(8, device="cuda")
    return lambda: {call}
"""

#: These go at the start of a kernel, whose first argument is `p`. The first makes a thread hold 320 values, where it
#: has 255 registers at most. The second keeps 18 pairs of tiles in shared memory.
BODIES = {
    "spills": """
_at = {p} + tl.arange(0, 256 * tl.extra.cuda.num_threads())
_near = {p} + tl.arange(0, 64 * tl.extra.cuda.num_threads()) + (1 << 20)
_held, _more = tl.load(_at).to(tl.float32), tl.load(_near).to(tl.float32)
_sum = tl.sum(_held) + tl.sum(_more)
tl.store(_at, (_held * _sum).to({p}.dtype.element_ty))
tl.store(_near, (_more * _sum).to({p}.dtype.element_ty))
""",
    "tile": """
_at = {p}.to(tl.pointer_type(tl.float16)) + tl.arange(0, 64)[:, None] * 64 + tl.arange(0, 64)[None, :]
_sum = tl.zeros((64, 64), tl.float32)
for _step in tl.range(0, tl.num_programs(0), num_stages=18):
    _sum += tl.dot(tl.load(_at + _step * 8192), tl.load(_at + _step * 8192 + 4096))
tl.store(_at, _sum.to(tl.float16))
""",
}
FINDINGS = {"spills": "spills", "tile": "does_not_fit"}


def plant(file, kernel, size, kind):
    source = file.read_text()
    lines = source.splitlines(keepends=True)
    function = next(node for node in ast.walk(ast.parse(source)) if getattr(node, "name", None) == kernel)
    if kind == "constexpr":
        argument = next(each for each in function.args.args if each.arg == size)
        line = lines[argument.lineno - 1]
        lines[argument.lineno - 1] = (
            f"{line[: argument.col_offset]}{size}: tl.constexpr{line[argument.end_col_offset :]}"
        )
    else:
        body = BODIES[kind].format(p=function.args.args[0].arg).strip().splitlines()
        lines.insert(function.body[0].lineno - 1, "".join(f"    {line}\n" for line in body))
    file.write_text("".join(lines))


def caught(report, kind):
    if kind == "constexpr":
        results = (each for each in report["results"] if each["verdict"] == "regressed" and each["gated"])
        return {note["message"].split()[0] for each in results for note in each["diagnostics"]}
    return {each["name"] for each in report["kernels"] if each.get("finding", {}).get("code") == FINDINGS[kind]}


def check(project, clone, kind, target, chosen):
    imports, places = PROJECTS[project]
    places = [place for place in places if not chosen or place[1] in chosen]
    sizes = [528, 640, 768, 896] if kind == "constexpr" else [528]
    cases = (SUITE.format(sizes=sizes, name=kernel.strip("_"), call=call) for _, kernel, _, call in places)
    before = {clone / file: (clone / file).read_text() for file, *_ in places}
    with tempfile.TemporaryDirectory() as folder:
        suite, report = Path(folder, "places.py"), Path(folder, "report.json")
        suite.write_text(f"import regress\nimport torch\n{imports}\n{''.join(cases)}")
        try:
            for file, kernel, size, _ in places:
                plant(clone / file, kernel, size, kind)
            command = ["check", suite, "--target", target, "--base-ref", "HEAD", "--json", report]
            done = subprocess.run(
                [sys.executable, "-m", "regress", *command], cwd=clone, capture_output=True, text=True
            )
        finally:
            for file, text in before.items():
                file.write_text(text)
        report = json.loads(report.read_text())
    found = caught(report, kind) if done.returncode == 1 else set()
    missed = [kernel for _, kernel, _, _ in places if kernel not in found]
    print(f"{project}, {kind}: exit {done.returncode}, {len(places) - len(missed)} of {len(places)} caught", flush=True)
    if missed:
        for each in (each for each in report["kernels"] if each["name"] in missed):
            spills = [(each.get(side) or {}).get("spill_bytes") for side in ("base", "head")]
            print(each["name"], each.get("config"), "spills", *spills)
        print(f"Missed: {missed}\n{done.stdout}{done.stderr}", flush=True)


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("project", choices=PROJECTS)
    parser.add_argument("clone", type=Path)
    parser.add_argument("--plant", action="append", choices=[*BODIES, "constexpr"])
    parser.add_argument("--kernel", action="append", help="plant only there")
    parser.add_argument("--target", default="sm_90")
    asked = parser.parse_args()
    for kind in asked.plant or [*BODIES, "constexpr"]:
        check(asked.project, asked.clone.resolve(), kind, asked.target, asked.kernel)


if __name__ == "__main__":
    main()
