"""Giving each sample its class."""

from dataclasses import dataclass, replace

import numpy as np

from digitnet.arrays import Array, Labels, spread_sample
from digitnet.data.decode.decoded import DecodedSplit, Picture
from digitnet.data.decode.files import picture_source
from digitnet.data.decode.table import DataTable
from digitnet.data.find.entries import Entry
from digitnet.data.label.axes import as_numbers, samples_first, tiles_of
from digitnet.data.label.classes import check_not_continuous, name_labels
from digitnet.data.label.column_kinds import labels_in
from digitnet.data.label.columns import Columns, column_names, divide_columns, label_column, titles_say_pixels
from digitnet.data.label.keys import join_labels, keys_in
from digitnet.data.label.paths import labels_from_paths
from digitnet.data.options import Options
from digitnet.errors import DigitnetError
from digitnet.imaging.measures import digits_lie_sideways, rows_are_images
from digitnet.language import listing, msg
from digitnet.network.input_format import InputFormat


@dataclass(frozen=True, eq=False)
class Labelled:
    """One split, whose first axis counts its samples."""

    name: str
    samples: Array | list[Picture]
    classes: tuple[str, ...] = ()
    labels: Labels | None = None  # positions in `classes`
    why_unlabelled: str = ""
    are_images: bool = True  # as against rows of features
    columns: tuple[str, ...] = ()  # the titles of the samples' values
    label_column: str = ""  # see `FeatureFormat.label`
    files: tuple[str, ...] | None = None  # each sample's file
    ids: tuple[str, ...] | None = None  # each sample's key in its table
    loaded: bool = False  # see `DecodedSplit`
    transposed: bool = False
    notes: tuple[str, ...] = ()


@dataclass(frozen=True)
class Expected:
    """What is known already, from a model or from the training split."""

    input_format: InputFormat | None = None
    classes: tuple[str, ...] = ()
    learning: bool = True  # classes that are not known yet are welcome


def attach_labels(
    decoded: DecodedSplit, given: Array | DataTable | None, options: Options, expected: Expected
) -> Labelled:
    """Labels that are `given` come first, then the samples' own, then those found beside them."""
    beside = None if options.labels == "none" else decoded.labels
    if given is None and not decoded.labels_file and not isinstance(options.labels, str):
        given = beside  # they came with the samples, as in (images, labels)
    result = Labelled(
        decoded.name, [], loaded=decoded.loaded, transposed=decoded.transposed, notes=decoded.notes
    )
    own: Array | None = None
    if isinstance(decoded.samples, DataTable):
        labelled = given is not None or beside is not None
        columns = divide_columns(decoded.samples, options, expected.input_format, labelled=labelled)
        if given is not None or options.labels == "none":
            columns = replace(columns, label=[], left_out=sorted(columns.left_out + columns.label))
        result, own = _from_table(result, decoded.samples, columns)
    elif options.labels not in (None, "none", *(("first", "last") if decoded.paths else ())):
        raise DigitnetError(
            msg("There is no file of labels called {name}. Check the path.", name=options.labels)
        )
    elif isinstance(decoded.samples, list):
        look_in_paths = given is None and options.labels != "none" and (beside is None or options.labels)
        result, own = _from_pictures(result, decoded, options, expected, bool(look_in_paths))
    else:
        result = replace(result, samples=decoded.samples)

    labels = given if given is not None else own if own is not None else beside
    if labels is beside and beside is not None and decoded.labels_file:
        result = _noted(result, msg("The labels are in {name}.", name=decoded.labels_file))
    if isinstance(labels, DataTable):
        keys = result.files or result.ids
        labels, notes = join_labels(labels, list(keys) if keys else None)
        result = _noted(result, *notes)
    if isinstance(result.samples, np.ndarray):
        result = _as_stack(result, decoded, labels, options, expected)
    if labels is None or not (expected.classes or expected.learning):  # a regressor has no classes
        return result
    classes, positions = name_labels(result.name, labels, len(result.samples))
    if not expected.classes:
        check_not_continuous(result.name, classes, len(positions), images=result.are_images)
    if decoded.from_matlab and result.are_images and all(map(str.isdecimal, classes)):
        result = replace(result, transposed=digits_lie_sideways(spread_sample(np.asarray(result.samples))))
    return replace(result, classes=classes, labels=positions)


def _from_table(result: Labelled, table: DataTable, columns: Columns) -> tuple[Labelled, Array | None]:
    label, notes = columns.label, []
    if len(label) == 1:
        notes.append(msg("The label is {column}.", column=table.describe(label[0])))
    elif label:
        first, last = label[0] + 1, label[-1] + 1
        notes.append(msg("The label is one-hot, in columns {first} to {last}.", first=first, last=last))
    if columns.left_out:
        left_out = listing(map(table.describe, columns.left_out), 5)
        notes.append(msg("Not used as input: {columns}.", columns=left_out))
    result = replace(
        _noted(result, *notes),
        samples=table.matrix(columns.values) if table.images is None else table.images,
        columns=column_names(table, columns.values),
        label_column=label_column(table, columns),
        ids=None if columns.key is None else tuple(keys_in(table, columns.key)),
    )
    return result, labels_in(table, label)


def _from_pictures(
    result: Labelled, decoded: DecodedSplit, options: Options, expected: Expected, look_in_paths: bool
) -> tuple[Labelled, Array | None]:
    pictures, files = list(decoded.samples), tuple(map("/".join, decoded.paths))  # type: ignore[arg-type]
    if len(pictures) == 1 and options.shape:
        from digitnet.imaging.pictures import open_picture

        sheet = open_picture(picture_source(pictures[0]) if isinstance(pictures[0], Entry) else pictures[0])
        if (tiles := tiles_of(sheet, options.shape)) is not None:
            return replace(result, samples=tiles, loaded=False), None
    result = replace(result, samples=pictures, files=files or None)
    if not (look_in_paths and files):
        return result, None
    names, note = labels_from_paths(
        decoded.paths, options.labels, expected.classes, learning=expected.learning
    )
    if names is None:
        return replace(result, why_unlabelled=note), None
    kept = [row for row, name in enumerate(names) if name]
    if loose := [file for file, name in zip(files, names, strict=True) if not name]:
        result = _noted(result, msg("In no class's folder, so left out: {names}.", names=listing(loose, 3)))
    result = replace(result, samples=[pictures[row] for row in kept], files=tuple(files[row] for row in kept))
    return _noted(result, note), np.array(names)[kept]


def _as_stack(
    result: Labelled, decoded: DecodedSplit, labels: Array | None, options: Options, expected: Expected
) -> Labelled:
    assert isinstance(result.samples, np.ndarray)
    values = as_numbers(result.name, result.samples)
    if isinstance(decoded.samples, np.ndarray) and not decoded.stacked:
        values = samples_first(values, labels, options.shape, expected.input_format)
    if values.ndim == 1 or (values.ndim == 3 and 1 in values.shape[1:]):
        values = values.reshape(len(values), -1)
    return replace(result, samples=values, are_images=_are_images(values, result.columns, options, expected))


def _are_images(values: Array, titles: tuple[str, ...], options: Options, expected: Expected) -> bool:
    """By what the user said, then by the columns' titles, and last by the values."""
    if options.style in ("features", "handwriting", "plain"):
        return options.style != "features"
    if values.ndim > 2 or expected.input_format or options.shape or options.pixel_range:
        return True
    by_titles = titles_say_pixels(titles)
    return rows_are_images(spread_sample(values, 100)) if by_titles is None else by_titles


def _noted(result: Labelled, *notes: str) -> Labelled:
    return replace(result, notes=result.notes + notes)
