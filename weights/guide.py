"""Fit the network that guides cuts: `python weights/guide.py DATA WORK_FOLDER`.

It learns from simulated clicks, boxes and strokes on BSDS500 `train`, on collages of those photos,
and on drawings. The examples are kept in the work folder. Set OPENBLAS_NUM_THREADS=1 to get
the same weights on every run.
"""

import argparse
import pickle
from pathlib import Path

import numpy as np
from guide_examples import flat_example, make_examples
from guide_users import episode

import shiftseg
from shiftseg.guiding import network as guide
from shiftseg.guiding.cues import CUE_COUNT
from shiftseg.guiding.network import STATE, Network, product, sparse_product
from shiftseg.networks.layers import Layer
from shiftseg.training.optimisers import Adam, Muon

ROUNDS = 10  # one for each of `Cues.pools`
SHARES = 0.35, 0.46, 0.12, 0.07  # of photos, collages, scenes and flat shapes
STAGES = (14_000, 0.007, 0), (5_000, 0.004, 0.65)
"""Each stage's steps, learning rate and share of hasty users. Those are hardest, so come last."""
USERS = 12
"""Each step learns from one action of each of so many users."""


def gradients(network, cues, pools, shares, sizes, settled):
    """The log-odds, and the gradient of their cross-entropy divided by the region's size."""
    states, means, gates = [np.maximum(product(cues, network.first), 0)], [], []
    for n, pool in enumerate(pools):
        means.append(pool.means(states[-1]))
        told = (product(means[-1], network.pooled[n]) + network.bias[n]).take(pool.shown, axis=0)
        added = np.maximum(product(states[-1], network.own[n]) + told, 0)
        gates.append(added > 0)
        states.append(states[-1] + added)
    odds = np.where(settled, 20 * settled, states[-1] @ network.last)
    chances = 1 / (1 + np.exp(-odds.clip(-20, 20)))
    union = min(sizes @ np.maximum(chances, shares), sizes @ (1 - np.minimum(chances, shares)))
    by_odds = (chances - shares) * sizes * (settled == 0) / (union + 1)
    # The loss is a power of that entropy, so that a nearly right result is still worth improving.
    by_odds /= np.sqrt(abs(by_odds).sum() + 0.03)

    found = Network(*map(np.empty_like, network))
    found.last[:], error = by_odds @ states[-1], np.outer(by_odds, network.last)
    patches, ones = np.arange(len(odds), dtype=np.int32), np.ones(len(odds), np.float32)
    for n, pool in reversed(list(enumerate(pools))):
        by_added = error * gates[n]
        by_told = sparse_product(pool.shown, patches, ones, by_added, len(means[n]))
        found.own[n], found.pooled[n] = states[n].T @ by_added, means[n].T @ by_told
        found.bias[n] = ones @ by_added
        by_mean = product(by_told, network.pooled[n].T)
        error += product(by_added, network.own[n].T)
        error += sparse_product(pool.columns, pool.rows, pool.weights, by_mean, len(odds))
    found.first[:] = cues.T @ (error * (states[0] > 0))
    return odds, found


def lessons(kinds, hasty, rng):
    """One user's endless work, on one example after another."""
    while True:
        kind = kinds[rng.choice(len(kinds), p=SHARES)]
        yield from episode(kind[rng.integers(len(kind))], hasty, rng)


def random_network(rng):
    rounds = ROUNDS, STATE, STATE
    shapes = (CUE_COUNT, STATE), rounds, rounds, (ROUNDS, STATE), (STATE,)
    spreads = 0.2, 0.04, 0.04, 0, 0.05
    return Network(
        *(rng.normal(0, *each).astype(np.float32) for each in zip(spreads, shapes, strict=True))
    )


def fit(network, kinds, stage, rng):
    """Improve the network in place."""
    steps, rate, hasty = stage
    no_bias = np.zeros(STATE, np.float32)

    def matrices(of):
        # Muon needs a multiple of four rows, and `first` has one for each cue. The bundled weights
        # were fitted with it reshaped, which mixes its rows. Transposing it learns no faster.
        return [each.reshape(STATE, -1) for each in (of.first, *of.own, *of.pooled)]

    muon = Muon([Layer(each, no_bias.copy()) for each in matrices(network)], steps, rate, 0.04)
    adam = Adam([Layer(network.bias, network.last)], steps, rate * 3 / 7, 0)
    users = [lessons(kinds, hasty, each) for each in rng.spawn(USERS)]
    tasks, scores = [next(user) for user in users], []
    for step in range(1, steps + 1):
        total = Network(*map(np.zeros_like, network))
        for n, (cues, rows, shares, settled) in enumerate(tasks):
            sizes = cues.patches.sizes
            odds, found = gradients(network, rows, cues.pools, shares, sizes, settled)
            for whole, part in zip(total, found, strict=True):
                whole += part
            scores.append(sizes @ (shares * (odds > 0)) / (sizes @ np.maximum(shares, odds > 0)))
            tasks[n] = users[n].send(odds)
        muon.update([each for matrix in matrices(total) for each in (matrix, no_bias)])
        adam.update([total.bias, total.last])
        if step % (steps // 10) == 0:
            print(f"step {step}: IoU {np.mean(scores):.4f}", flush=True)
            scores = []


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data", type=Path, help="the folder that holds BSDS500")
    parser.add_argument("work", type=Path)
    arguments = parser.parse_args()
    arguments.work.mkdir(parents=True, exist_ok=True)
    if not (kept := arguments.work / "guide-examples.pickle").exists():
        samples = shiftseg.load_dataset(arguments.data / "BSDS500", split="train")
        kept.write_bytes(pickle.dumps(make_examples(samples, np.random.default_rng(0))))
    flat = [flat_example(rng) for rng in np.random.default_rng(2).spawn(400)]
    kinds = [*pickle.loads(kept.read_bytes()), [each for each in flat if each.targets]]
    network = random_network(rng := np.random.default_rng(1))
    fit(network, kinds, STAGES[0], rng)
    fit(network, kinds, STAGES[1], np.random.default_rng(3))
    np.savez_compressed(Path(guide.__file__).with_name("guide.npz"), **network._asdict())


if __name__ == "__main__":
    main()
