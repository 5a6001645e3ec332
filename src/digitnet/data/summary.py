"""How a source was understood: what `digitnet data` shows."""

from dataclasses import asdict, dataclass
from typing import Any

import numpy as np

from digitnet.data.assembly import assemble_dataset
from digitnet.data.dataset import Dataset, Split
from digitnet.data.raw import Array


@dataclass(frozen=True)
class SplitSummary:
    count: int
    class_counts: dict[str, int] | None  # None without labels
    duplicates: int  # rows whose image is that of an earlier row
    conflicts: int  # those of them that have another label
    blank: int


@dataclass(frozen=True, eq=False)
class Summary:
    dataset: Dataset
    splits: dict[str, SplitSummary]
    overlap: int  # test rows whose image is also in the training split

    def to_json(self) -> dict[str, Any]:
        dataset = self.dataset
        return {
            "name": dataset.name,
            "shape": list(dataset.shape),
            "pixel_range": dataset.loading.get("pixel_range", [0, 255]),
            "style": "plain" if dataset.loading.get("kind") == "plain" else "handwriting",
            "classes": list(dataset.classes),
            "splits": {name: asdict(split) for name, split in self.splits.items()},
            "overlap": self.overlap,
            "notes": list(dataset.notes),
        }


def summarise_data(source: Any = "mnist", **options: Any) -> Summary:
    """Takes what `load_data` takes. It holds nothing out, and labels may be missing."""
    dataset = (
        source if isinstance(source, Dataset) else assemble_dataset(source, None, options, as_found=True)
    )
    splits = {name: split for name in ("train", "test") if (split := getattr(dataset, name)) is not None}
    digests = {name: _digests(split) for name, split in splits.items()}
    overlap = int(np.isin(digests["test"], digests["train"]).sum()) if len(splits) == 2 else 0
    summaries = {name: _summarise(split, digests[name], dataset.classes) for name, split in splits.items()}
    return Summary(dataset, summaries, overlap)


def _digests(split: Split) -> Array:
    """64 bits for each row, so that two of a million rows are all but sure to differ."""
    return np.fromiter(map(hash, map(np.ndarray.tobytes, split.images)), np.int64, len(split))


def _summarise(split: Split, digests: Array, classes: tuple[str, ...]) -> SplitSummary:
    _, first, copy_of = np.unique(digests, return_index=True, return_inverse=True)
    counts, conflicts = None, 0
    if split.labels is not None:
        counts = dict(zip(classes, np.bincount(split.labels, minlength=len(classes)).tolist(), strict=True))
        conflicts = int((split.labels != split.labels[first[copy_of]]).sum())
    blank = int((split.images.min(axis=1) == split.images.max(axis=1)).sum())
    return SplitSummary(len(split), counts, len(split) - len(first), conflicts, blank)
