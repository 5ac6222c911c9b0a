"""Train a network for volumes and one for slices, and write their weights. Run again to resume."""

import argparse
import os
import sys
import tempfile
import time
from pathlib import Path
from typing import Any

import numpy as np
import torch
from torch import distributed

from nenomimo.io.atomic import replacing
from training.heads import lesson as heads
from training.learner import Learner
from training.network import UNet
from training.outlines import lesson as outlines

_TASKS = {"outlines": outlines, "heads": heads}
_WARM_UP, _COOLING = 60, 0.55  # steps, and the share of the run in which the rate falls
_SAVE_EVERY = 100


def train(
    rank: int, workers: int, meeting: str, task: str, steps: int, checkpoint: Path, output: Path
) -> None:
    """One worker's share of the run."""
    torch.set_num_threads(1)
    torch.set_flush_denormal(True)
    torch.manual_seed(0)
    if workers > 1:
        distributed.init_process_group("gloo", meeting, world_size=workers, rank=rank)
    saved: Any = torch.load(checkpoint, weights_only=True) if checkpoint.exists() else {"step": 0}
    rng = np.random.default_rng([rank, saved["step"]])
    volumes, slices = _TASKS[task].lessons(rng)
    learners = {"volume": Learner(volumes, flat=False), "slice": Learner(slices, flat=True)}
    for name in learners.keys() & saved.keys():
        learners[name].restore(saved[name])

    scores, started = [], time.monotonic()
    for step in range(saved["step"] + 1, steps + 1):
        rate = min(step / _WARM_UP, 1, (1 - step / steps) / _COOLING + 0.02)
        scores.append([learner.step(rate) for learner in learners.values()])
        if rank == 0 and (step % _SAVE_EVERY == 0 or step == steps):
            with replacing(checkpoint) as draft:
                torch.save(
                    {n: each.state() for n, each in learners.items()} | {"step": step}, draft
                )
            write_weights(output, {name: each.average for name, each in learners.items()})
            dice = np.mean(scores[-_SAVE_EVERY:], axis=0).round(3)
            print(f"step {step}, {time.monotonic() - started:.0f} s, Dice {dice}", flush=True)


def write_weights(path: Path, networks: dict[str, UNet]) -> None:
    """As plain arrays of half precision."""
    arrays: dict[str, Any] = {
        f"{name}.{key}": values.astype(np.float16)
        for name, network in networks.items()
        for key, values in network.arrays().items()
    }
    with replacing(path) as draft:
        np.savez(draft, **arrays)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("task", choices=_TASKS)
    parser.add_argument("output", type=Path, help="the weights, as .npz")
    parser.add_argument("--steps", type=int, help="by default, as many as the shipped weights had")
    parser.add_argument("--workers", type=int, default=2, help="processes, with one core each")
    parser.add_argument("--checkpoint", type=Path, default=Path("checkpoint.pt"))
    given = parser.parse_args()
    # The workers read these as they start. Without the last two, most time goes to page faults.
    os.environ.update(OMP_NUM_THREADS="1", OPENBLAS_NUM_THREADS="1")
    os.environ.update(MALLOC_MMAP_THRESHOLD_=str(1 << 30), MALLOC_TRIM_THRESHOLD_=str(1 << 31))
    if sys.platform == "linux":  # the workers talk over the loopback alone
        os.environ.setdefault("GLOO_SOCKET_IFNAME", "lo")
    with tempfile.TemporaryDirectory() as folder:
        meeting = Path(folder, "meeting").as_uri()
        steps = given.steps or _TASKS[given.task].STEPS
        arguments = given.workers, meeting, given.task, steps, given.checkpoint, given.output
        torch.multiprocessing.spawn(train, arguments, given.workers)


if __name__ == "__main__":
    main()
