"""Loading a batch. Four fifths of a digit's pixels are zero, so for such data only the ink is listed."""

from typing import Any

from digitnet.compiler.language import inline, kernel
from digitnet.compiler.memory import append_nonzero, load, prefetch
from digitnet.compiler.records import CACHE_LINE
from digitnet.compiler.target import LANES
from digitnet.engines.numba.layout import BY_PIXEL, BY_ROW, Batch, KernelJob, KernelStep, Lists

_ROWS_AHEAD = 2  # shuffled rows come from main memory; asking for one all at once would stall


@kernel
def load_batch(job: KernelJob, step: KernelStep, batch: Batch, stripe: int, first: int, end: int) -> None:
    if len(job.pixels):
        _load_rows(job, step, batch, stripe, first, end, job.pixels, 1)
    else:
        _load_rows(job, step, batch, stripe, first, end, job.features, 4)
    if job.sparse and job.learns:
        _list_by_pixel(job, batch, stripe, step.rows)


@inline
def _load_rows(
    job: KernelJob, step: KernelStep, batch: Batch, stripe: int, first: int, end: int, images: Any, size: int
) -> None:
    """`size` is that of a value, in bytes."""
    start, stop = job.cuts[stripe], job.cuts[stripe + 1]
    for place in range(step.start + first, min(step.start + end, len(job.rows))):
        prefetch(images[job.rows[place]], start * size)  # the processor then looks up all their pages at once
    for row in range(first, end):
        place = step.start + row
        image = upcoming = images[job.rows[place] if len(job.rows) else place]
        if place + _ROWS_AHEAD < len(job.rows):
            upcoming = images[job.rows[place + _ROWS_AHEAD]]
        prefetch(upcoming, stop * size - 1)

        if job.sparse:
            _list_ink(batch.lists[BY_ROW + stripe], row, image, upcoming, start, stop, size)
        else:
            whole = stop // LANES
            for panel in range(start // LANES, whole):
                for byte in range(0, LANES * size, CACHE_LINE):
                    prefetch(upcoming, panel * LANES * size + byte)
                batch.panels[panel, row] = job.gain * load(image, panel * LANES) + job.offset
            for lane in range(stop - whole * LANES):
                batch.panels[whole, row, lane] = job.gain * image[whole * LANES + lane] + job.offset


@inline
def _list_ink(lists: Lists, row: int, image: Any, upcoming: Any, pixel: int, stop: int, size: int) -> None:
    values, positions, count = lists.values[row], lists.positions[row], 0
    while pixel + 8 <= stop:
        prefetch(upcoming, pixel * size)
        count = append_nonzero(values, positions, count, image, pixel)
        pixel += 8
    while pixel < stop:
        values[count], positions[count] = image[pixel], pixel
        count, pixel = count + 1, pixel + 1
    _close(lists, row, count)


@kernel
def _list_by_pixel(job: KernelJob, batch: Batch, stripe: int, rows: int) -> None:
    by_row, by_pixel = batch.lists[BY_ROW + stripe], batch.lists[BY_PIXEL]
    counts, positions, values = by_pixel.counts, by_pixel.positions, by_pixel.values
    for pixel in range(job.cuts[stripe], job.cuts[stripe + 1]):
        counts[pixel] = 0
    for row in range(rows):
        pixels, inks = by_row.positions[row], by_row.values[row]
        for entry in range(by_row.counts[row]):
            pixel, count = pixels[entry], counts[pixels[entry]]
            positions[pixel, count], values[pixel, count] = row, inks[entry]
            counts[pixel] = count + 1
    for pixel in range(job.cuts[stripe], job.cuts[stripe + 1]):
        _close(by_pixel, pixel, counts[pixel])


@inline
def _close(lists: Lists, index: int, count: int) -> None:
    """Record a list's length, and put a zero after it so that it can be read in pairs."""
    lists.counts[index] = count
    lists.positions[index, count], lists.values[index, count] = 0, 0
