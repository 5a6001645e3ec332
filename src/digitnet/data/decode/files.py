"""Decoding the files that were found."""

from collections.abc import Callable
from dataclasses import replace
from functools import partial
from itertools import chain
from typing import Any

import numpy as np

from digitnet.arrays import Array
from digitnet.data.decode.binary import read_idx, read_npy
from digitnet.data.decode.decoded import DecodedSplit, Decoders, Picture
from digitnet.data.decode.objects import decode_object
from digitnet.data.decode.table import DataTable, joined
from digitnet.data.find.entries import Entry, damaged
from digitnet.data.find.formats import format_of
from digitnet.data.find.names import role_of
from digitnet.data.find.sources import SplitFiles, Splits, scored_split
from digitnet.data.limits import MAX_PICTURE_BYTES, check_count
from digitnet.errors import DigitnetError
from digitnet.language import msg

_WITH_FRAMES = (".tif", ".tiff", ".gif", ".webp")


def decode_files(splits: Splits, encoding: str | None) -> Decoders:
    """A file that holds splits of its own, as a MAT file may, overrules those beside it."""
    decoders: Decoders = {split: partial(_decode, found, encoding) for split, found in splits.items()}
    main = splits.get("train")
    if main and not main.pictures and len(main.files) == 1 and not main.labels_were_named:
        inside = _open(main.files[0], encoding)
        if len(inside) > 1:
            return inside
        decoders["train"] = lambda: _with_labels(scored_split(inside)(), main, encoding)
    return decoders


def decode_labels(entry: Entry, encoding: str | None) -> Array | DataTable:
    decoded = scored_split(_open(entry, encoding, labels=True))()
    if isinstance(decoded.samples, list):
        raise DigitnetError(msg("{name} holds no labels.", name=str(entry)))
    return decoded.samples


def _decode(found: SplitFiles, encoding: str | None) -> DecodedSplit:
    if found.pictures:
        return _with_labels(_pictures(found), found, encoding)
    if found.labels_were_named and len(found.labels) == 1:
        named = scored_split(_open(found.labels[0], encoding, labels=True))()
        if named.labels is not None or not _could_be_labels(named.samples):
            return named
    shards = [scored_split(_open(entry, encoding))() for entry in found.files]
    return _with_labels(_join(shards), found, encoding)


def _with_labels(decoded: DecodedSplit, found: SplitFiles, encoding: str | None) -> DecodedSplit:
    decoded = replace(decoded, name=found.name, notes=found.notes + decoded.notes)
    if decoded.labels is not None or len(found.labels) != (1 if found.pictures else len(found.files)):
        return decoded
    shards = [DecodedSplit(str(entry), decode_labels(entry, encoding)) for entry in found.labels]
    labels = _join(shards).samples
    assert not isinstance(labels, list)
    first = found.labels[0]
    return replace(decoded, labels=labels, labels_file="" if first.root.endswith(".npz") else first.name)


def _open(entry: Entry, encoding: str | None, *, labels: bool = False) -> Decoders:
    """The splits in one file. Only a container is read at once."""
    kind, name = format_of(entry), str(entry)
    if kind == "workbook":
        from digitnet.data.decode.workbook import read_workbook

        tables, notes = read_workbook(entry)
        return {
            split: partial(DecodedSplit, table.name, table, notes=notes) for split, table in tables.items()
        }
    if kind in ("mat", "hdf5", "pickle"):
        from digitnet.data.decode import hdf5, pickles

        read = {"mat": hdf5.read_mat, "hdf5": hdf5.read_hdf5, "pickle": pickles.read_pickle}[kind]
        with entry.open_seekable() as stream:
            inside = decode_object(read(stream, name), name, from_file=True)
        return {split: partial(_marked, decode, kind == "mat") for split, decode in inside.items()}

    def decode() -> DecodedSplit:
        emnist = "emnist" in role_of(entry.parts[-1:]).family
        if kind == "npy":
            return DecodedSplit(name, read_npy(entry))
        if kind == "idx":
            if (values := read_idx(entry)).ndim == 1 and not labels:
                raise DigitnetError(
                    msg(
                        "{name} holds labels, not images. Name the images, and give it with --labels.",
                        name=name,
                    )
                )
            return DecodedSplit(name, values, stacked=True, transposed=emnist)
        if kind == "parquet":
            from digitnet.data.decode.arrow import read_parquet

            return DecodedSplit(name, read_parquet(entry))
        if kind == "picture":
            return _pictures(SplitFiles(name, (entry,)))
        from digitnet.data.decode.text import read_text

        table, notes = read_text(entry, encoding)
        return DecodedSplit(name, table, transposed=emnist, notes=notes)

    return {"train": decode}


def _marked(decode: Callable[[], DecodedSplit], from_matlab: bool) -> DecodedSplit:
    return replace(decode(), from_matlab=from_matlab)


def _pictures(found: SplitFiles) -> DecodedSplit:
    """A file with several frames gives a sample for each."""
    from digitnet.imaging.pictures import count_frames, open_frames

    pictures: list[Picture] = []
    paths: list[tuple[str, ...]] = []
    values = 0
    for entry in found.files:
        if entry.name.lower().endswith(_WITH_FRAMES) and count_frames(source := picture_source(entry), 2) > 1:
            for frame in open_frames(source):
                check_count(found.name, values := values + frame.size)
                pictures.append(frame)
        else:
            pictures.append(entry)
        paths += [entry.parts] * (len(pictures) - len(paths))
    return DecodedSplit(found.name, pictures, paths=tuple(paths))


def picture_source(entry: Entry) -> str | bytes | Array:
    """What `open_picture` takes, in a form that can be sent to another process."""
    if entry.name.lower().endswith(".txt"):
        lines = entry.read(MAX_PICTURE_BYTES).split()
        if len(set(map(len, lines))) > 1 or b"".join(lines).strip(b"01"):
            raise damaged(str(entry), msg("its lines are not all the same number of 0s and 1s"))
        digits = np.frombuffer(b"".join(lines), np.uint8).reshape(len(lines), -1)
        return np.where(digits == ord("1"), np.uint8(255), np.uint8(0))
    if not entry.open_member:
        return str(entry)
    check_count(str(entry), entry.member_size, msg("bytes"), MAX_PICTURE_BYTES)
    return entry.read_member()


def _could_be_labels(values: object) -> bool:
    """A label, perhaps with a key; or one-hot rows."""
    if isinstance(values, DataTable):
        return all(np.isin(values.numbers(column), (0, 1)).all() for column in range(3, len(values.columns)))
    if not isinstance(values, np.ndarray) or values.squeeze().ndim != 2:
        return isinstance(values, np.ndarray) and values.squeeze().ndim < 2
    return values.dtype.kind in "buif" and bool(((values > 0.5).sum(axis=1) == 1).all())


def _join(shards: list[DecodedSplit]) -> DecodedSplit:
    first, samples = shards[0], [shard.samples for shard in shards]
    if len(shards) == 1:
        return first
    try:
        labels = None if first.labels is None else _concatenate([shard.labels for shard in shards])
        note = msg("{count} files are joined.", count=len(shards))
        return replace(first, samples=_concatenate(samples), labels=labels, notes=(*first.notes, note))
    except (ValueError, TypeError, AttributeError) as error:
        raise DigitnetError(
            msg("{name} and the files that continue it differ in their columns.", name=first.name)
        ) from error


def _concatenate(parts: list[Any]) -> Any:
    first = parts[0]
    if isinstance(first, DataTable):
        if any(part.titles != first.titles for part in parts):
            raise ValueError
        columns = list(map(joined, zip(*(part.columns for part in parts), strict=True)))
        images = None if first.images is None else _concatenate([part.images for part in parts])
        return DataTable(first.name, first.titles, columns, images=images)
    return [*chain(*parts)] if isinstance(first, list) else np.concatenate(parts)
