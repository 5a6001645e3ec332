"""Loading a batch. Four fifths of a digit's pixels are zero, so for such data only the ink is listed."""

from typing import Any

from digitnet.compiler.language import inline, kernel
from digitnet.compiler.memory import append_nonzero, load, prefetch
from digitnet.compiler.records import CACHE_LINE
from digitnet.compiler.target import LANES
from digitnet.engines.numba.layout import BY_PIXEL, BY_ROW, Batch, KernelJob, KernelStep, Lists

_ROWS_AHEAD = 2  # shuffled rows come from main memory; asking for one all at once would stall


@kernel
def load_batch(job: KernelJob, step: KernelStep, batch: Batch, first: int, end: int) -> None:
    if len(job.pixels):
        _load_rows(job, step, batch, first, end, job.pixels, 1)
    else:
        _load_rows(job, step, batch, first, end, job.features, 4)
    if job.sparse and job.learns:
        _list_by_pixel(batch, step.rows)


@inline
def _load_rows(
    job: KernelJob, step: KernelStep, batch: Batch, first: int, end: int, images: Any, item_size: int
) -> None:
    for place in range(step.start + first, min(step.start + end, len(job.rows))):
        prefetch(images[job.rows[place]], 0)  # the processor then looks up all their pages at once
    for row in range(first, end):
        place = step.start + row
        image = upcoming = images[job.rows[place] if len(job.rows) else place]
        if place + _ROWS_AHEAD < len(job.rows):
            upcoming = images[job.rows[place + _ROWS_AHEAD]]

        if job.sparse:
            _list_ink(batch.lists[BY_ROW], row, image, upcoming, item_size)
        else:
            whole = len(image) // LANES
            for panel in range(whole):
                for byte in range(0, LANES * item_size, CACHE_LINE):
                    prefetch(upcoming, panel * LANES * item_size + byte)
                batch.panels[panel, row] = job.gain * load(image, panel * LANES) + job.offset
            for lane in range(len(image) - whole * LANES):
                batch.panels[whole, row, lane] = job.gain * image[whole * LANES + lane] + job.offset


@inline
def _list_ink(lists: Lists, row: int, image: Any, upcoming: Any, item_size: int) -> None:
    values, positions, count = lists.values[row], lists.positions[row], 0
    pixel, end = 0, len(image)
    while pixel + 8 <= end:
        prefetch(upcoming, pixel * item_size)
        count = append_nonzero(values, positions, count, image, pixel)
        pixel += 8
    while pixel < end:
        values[count], positions[count] = image[pixel], pixel
        count, pixel = count + 1, pixel + 1
    _close(lists, row, count)


@kernel
def _list_by_pixel(batch: Batch, rows: int) -> None:
    by_row, by_pixel = batch.lists[BY_ROW], batch.lists[BY_PIXEL]
    counts, positions, values = by_pixel.counts, by_pixel.positions, by_pixel.values
    for pixel in range(len(counts)):
        counts[pixel] = 0
    for row in range(rows):
        pixels, inks = by_row.positions[row], by_row.values[row]
        for entry in range(by_row.counts[row]):
            pixel, count = pixels[entry], counts[pixels[entry]]
            positions[pixel, count], values[pixel, count] = row, inks[entry]
            counts[pixel] = count + 1
    for pixel in range(len(counts)):
        _close(by_pixel, pixel, counts[pixel])


@inline
def _close(lists: Lists, index: int, count: int) -> None:
    """Record a list's length, and put a zero after it so that it can be read in pairs."""
    lists.counts[index] = count
    lists.positions[index, count], lists.values[index, count] = 0, 0
