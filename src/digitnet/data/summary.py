"""How a source was understood: what `digitnet data` shows."""

from dataclasses import asdict, dataclass
from typing import Any

import numpy as np

from digitnet.arrays import Array
from digitnet.data.dataset import Dataset, Split
from digitnet.data.label.attach import Expected
from digitnet.data.options import Options
from digitnet.data.pipeline import load_as_found
from digitnet.data.split import are_among, first_copies
from digitnet.imaging.measures import are_blank
from digitnet.network.input_format import ImageFormat
from digitnet.network.learnt import digests_of


@dataclass(frozen=True)
class SplitSummary:
    count: int
    class_counts: dict[str, int] | None  # None without labels
    duplicates: int  # samples that are the same as an earlier one
    conflicts: int  # those of them that have another label
    blank: int


@dataclass(frozen=True, eq=False)
class Summary:
    dataset: Dataset
    splits: dict[str, SplitSummary]
    overlap: int  # test samples that are also in the training split

    def to_json(self) -> dict[str, Any]:
        dataset, form = self.dataset, self.dataset.input_format
        images = form if isinstance(form, ImageFormat) else None
        return {
            "name": dataset.name,
            "shape": list(dataset.shape),
            "pixel_range": images and list(images.scale[:2]),
            "style": "handwriting" if form.is_writing else "plain" if images else "features",
            "classes": list(dataset.classes),
            "splits": {name: asdict(split) for name, split in self.splits.items()},
            "overlap": self.overlap,
            "notes": list(dataset.notes),
        }


def summarise_data(source: Any = "mnist", **options: Any) -> Summary:
    """Takes what `load_data` takes. It holds nothing out, and labels may be missing."""
    dataset = (
        source if isinstance(source, Dataset) else load_as_found(source, Options.parse(options), Expected())
    )
    splits = {name: split for name in ("train", "test") if (split := getattr(dataset, name)) is not None}
    digests = {name: digests_of(split.images) for name, split in splits.items()}
    overlap = int(are_among(digests["test"], digests["train"]).sum()) if dataset.train and dataset.test else 0
    summaries = {name: _summarise(split, digests[name], dataset.classes) for name, split in splits.items()}
    return Summary(dataset, summaries, overlap)


def _summarise(split: Split, digests: Array, classes: tuple[str, ...]) -> SplitSummary:
    first, copy_of = first_copies(digests)
    counts, conflicts = None, 0
    if split.labels is not None:
        counts = dict(zip(classes, np.bincount(split.labels, minlength=len(classes)).tolist(), strict=True))
        conflicts = int((split.labels != split.labels[first[copy_of]]).sum())
    blank = int(are_blank(split.images).sum()) if isinstance(split.input_format, ImageFormat) else 0
    return SplitSummary(len(split), counts, len(split) - len(first), conflicts, blank)
