"""Apply a partial-volume mixture to every voxel of flat grids (C, voxels)."""

from functools import partial
from typing import NamedTuple

import numpy as np

from nenomimo.core.kernels.jit import Array, voxel_kernel
from nenomimo.core.kernels.lanes import LANES, aligned_zeros, exp, full, load, store, where
from nenomimo.core.kernels.neighbours import Rows
from nenomimo.core.tissue.adaptive.denoising import OUTSIDE
from nenomimo.core.tissue.adaptive.partial_volume import PartialVolumeMixture


class Prior(NamedTuple):
    """Where one class is likelier than another."""

    odds: Array  # a flat grid of log-odds
    signs: Array  # (K,): 1 for the class that they favour, -1 for the other, and 0 for the rest


class _Rule(NamedTuple):
    coefficients: Array  # (S, F)
    votes: Array  # (K, S): what each state gives to each class
    numbers: Array  # (K,): the classes' labels
    leanings: Array  # (S,): how much of the prior's log-odds each state gets
    low: float  # intensities count as no lower and no higher than these
    high: float


def classify(
    tissues: PartialVolumeMixture,
    values: Array,
    rows: Rows,
    votes: Array,
    numbers: Array,
    *,
    confine: bool,
    prior: Prior | None = None,
    maps: bool = False,
) -> tuple[Array, Array, Array]:
    """Each voxel's label, the number of voxels in each state, and if asked each class's votes."""
    low, high = tissues.ends if confine and len(values) == 1 else (-100.0, 100.0)
    single = partial(np.array, dtype=np.float32, order="C")
    odds, signs = prior or (np.zeros(0, np.float32), np.zeros(len(numbers)))
    leanings = single(tissues.fractions @ signs / 2)
    rule = _Rule(single(tissues.coefficients), single(votes), single(numbers), leanings, low, high)
    labels, out = rows.zeros(np.uint8), rows.zeros(np.float32, len(votes) * maps)
    states, terms = tissues.coefficients.shape

    def run(part: Array) -> Array:
        features, resp, sizes = (aligned_zeros((n, LANES)) for n in (terms, states, states))
        _classify(part, values, odds, rule, features, resp, sizes, labels, out)
        return sizes.sum(axis=1, dtype=np.float64)

    sizes = np.sum(rows.sweep(run), axis=0)
    return rows.view(labels), sizes, rows.view(out)


@voxel_kernel
def _classify(
    rows: Array,
    values: Array,
    odds: Array,
    rule: _Rule,
    features: Array,
    resp: Array,
    sizes: Array,
    labels: Array,
    maps: Array,
) -> None:
    contrasts, states = values.shape[0], resp.shape[0]
    for r in range(rows.shape[0]):
        for at in range(rows[r, 0], rows[r, 1], LANES):
            inside = load(values, (0, at)) < OUTSIDE
            for a in range(contrasts):
                store(features, (1 + a, 0), min(max(load(values, (a, at)), rule.low), rule.high))
            f = 1 + contrasts
            for a in range(contrasts):
                for b in range(a, contrasts):
                    store(features, (f, 0), load(features, (1 + a, 0)) * load(features, (1 + b, 0)))
                    f += 1
            top, total = full(-1e30), full(0)
            lean = load(odds, at) if odds.size else full(0)
            for s in range(states):
                logit = lean * rule.leanings[s] + rule.coefficients[s, 0]
                for term in range(1, f):
                    logit += load(features, (term, 0)) * rule.coefficients[s, term]
                store(resp, (s, 0), logit)
                top = max(top, logit)
            for s in range(states):
                share = exp(load(resp, (s, 0)) - top)
                store(resp, (s, 0), share)
                total += share
            scale, best, label = inside / total, full(0), full(0)
            for s in range(states):
                store(sizes, (s, 0), load(sizes, (s, 0)) + load(resp, (s, 0)) * scale)
            for j in range(rule.votes.shape[0]):
                vote = full(0)
                for s in range(states):
                    vote += load(resp, (s, 0)) * rule.votes[j, s]
                vote *= scale
                label, best = where(vote > best, rule.numbers[j], label), max(vote, best)
                if maps.shape[0]:
                    store(maps, (j, at), vote)
            store(labels, at, label)
