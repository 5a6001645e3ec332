"""Stage 5: keeping the samples that a model is scored on apart from those that it learns."""

import zlib

import numpy as np

from digitnet.arrays import Array, Labels, Mask, spread_sample
from digitnet.data.dataset import Dataset, Split, stratified_rows
from digitnet.data.mnist import training_digests
from digitnet.network.learnt import Digests, Learnt, digests_of

FEWEST_SCORED = 5  # samples; a figure from fewer says nothing


def held_out(split: Split) -> Mask:
    """A stratified tenth, the same on every run; or none, if that is too few. Copies stay together."""
    assert split.labels is not None
    first, copy_of = first_copies(digests_of(split.images))
    originals, held = np.sort(first), np.zeros(len(split), bool)
    held[originals] = tenth_of(split.labels[originals])
    return held[first[copy_of]] & (np.count_nonzero(held) >= FEWEST_SCORED)


def first_copies(digests: Digests) -> tuple[Array, Array]:
    """Where each different sample first comes, and which of them each sample is."""
    different, copy_of = np.unique(digests, return_inverse=True)
    first = np.full(len(different), len(digests))
    np.minimum.at(first, copy_of, np.arange(len(digests)))  # quicker than the stable sort of return_index
    return first, copy_of


def tenth_of(labels: Labels) -> Mask:
    """The first sample of each class stays, so that each class is learnt."""
    spare, held = np.ones(len(labels), bool), np.zeros(len(labels), bool)
    labels = labels.astype(np.int16)  # which NumPy sorts five times as fast
    spare[np.unique(labels, return_index=True)[1]] = False
    count = min(max(round(len(labels) / 10), 1), int(spare.sum()))
    held[spare] = stratified_rows(labels[spare], count, np.random.default_rng(0))
    return held


def learnt_from(dataset: Dataset, count: int = 0) -> Learnt:
    """What a model has learnt once it has trained on the first `count` training samples, or on all."""
    assert dataset.train is not None
    count = min(filter(None, (count, dataset.new_rows, len(dataset.train))))
    if dataset.train.is_mnist:
        return dataset.known.plus(mnist=count)
    return dataset.known.plus(digests_of(dataset.train.images[:count]))


def unseen(learnt: Mask) -> Mask:
    """The samples to score: those that were not learnt, or all, if too few of them are left."""
    return ~learnt | (np.count_nonzero(~learnt) < FEWEST_SCORED)


def were_learnt(split: Split, learnt: Learnt, digests: Digests | None = None) -> Mask:
    """`digests` are the split's, if they are known already."""
    if split.labels is not None and learnt.fingerprint and learnt.fingerprint == _fingerprint(split):
        return ~tenth_of(split.labels)  # as format 1 divided this same data
    known = np.concatenate([learnt.digests, *([training_digests()[: learnt.mnist]] if learnt.mnist else [])])
    if not len(known):
        return np.zeros(len(split), bool)
    return are_among(digests_of(split.images) if digests is None else digests, known)


def are_among(digests: Digests, known: Digests) -> Mask:
    """As `np.isin`, in a fifth of its time."""
    known, order, found = np.sort(known), digests.argsort(), np.empty(len(digests), bool)
    found[order] = known[np.searchsorted(known, digests[order]) % len(known)] == digests[order]
    return found


def _fingerprint(split: Split) -> tuple[int, int]:
    return len(split), zlib.crc32(spread_sample(split.images).tobytes())
