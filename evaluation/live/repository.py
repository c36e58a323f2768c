"""A git repository with the work at two commits."""

from __future__ import annotations

import random
import shutil
import subprocess
from collections.abc import Collection, Mapping
from pathlib import Path

CASES = (
    "python_loop", "python_dicts", "python_objects", "tiny_add", "tiny_matmul", "memory_stream", "memory_gather",
    "softmax", "layer_norm", "matmul", "matmul_2_threads", "gelu_2_threads",
)  # fmt: skip

#: Kernels that the worker was not developed on. `topk` and `relu` are sensitive to where their tensors lie.
NEW_CASES = (
    "topk", "relu", "convolution", "attention", "cumsum", "sort", "embedding", "batched_matmul", "rms_norm",
    "concatenate", "argmax", "swiglu",
)  # fmt: skip

#: For each case, the repetitions of a usual call and of every fiftieth.
Repetitions = Mapping[str, tuple[int, int]]


class Repository:
    def __init__(self, root: Path) -> None:
        self.root = root
        shutil.copytree(Path(__file__).parent / "project", root, ignore=shutil.ignore_patterns("__pycache__"))
        self.git("init", "--quiet", "--initial-branch=main")

    def git(self, *words: str) -> str:
        command = ["git", "-c", "user.name=evaluation", "-c", "user.email=evaluation@example.invalid", *words]
        return subprocess.run(command, cwd=self.root, check=True, capture_output=True, text=True).stdout.strip()

    def edit_around_the_kernels(self, seed: int) -> None:
        """Add functions and constants that no case uses, so that the sides' objects lie in other places."""
        rng, file = random.Random(seed), self.root / "kernels.py"
        first, *functions = file.read_text().split("\n\n\ndef ")
        unused = (
            f"\n\n\nTABLE_{n} = list(range({rng.randrange(2000)}))"
            f"\n\n\ndef unused_{n}():\n    return {'x' * rng.randrange(900)!r}"
            for n in range(len(functions))
        )
        edited = (f"{extra * rng.randrange(2)}\n\n\ndef {text}" for extra, text in zip(unused, functions, strict=True))
        file.write_text(first + "".join(edited))

    def edit_kernels(self, names: Collection[str], more: int) -> None:
        """Commit a change to these kernels' functions alone, by which their cases do `more` repetitions."""
        file = self.root / "kernels.py"
        text = file.read_text()
        for name in names:
            line = f"    REPETITIONS[{name!r}] = [count + {more} for count in REPETITIONS[{name!r}]]\n"
            text = text.replace(f"def {name}():\n", f"def {name}():\n{line}")
        file.write_text(text)
        self.git("commit", "--quiet", "--all", "-m", "Change some kernels")

    def commit(self, repetitions: Repetitions, layers: int = 0) -> str:
        (self.root / "repetitions.py").write_text(f"REPETITIONS = {dict(repetitions)!r}\nLAYERS = {layers}\n")
        self.git("add", "*.py")
        self.git("commit", "--quiet", "--allow-empty", "-m", "Change the work")
        return self.git("rev-parse", "HEAD")
