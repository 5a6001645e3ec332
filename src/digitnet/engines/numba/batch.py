"""Loading a batch. Four fifths of a digit's pixels are zero, so for such data only the ink is listed."""

from typing import Any

from digitnet.engines.numba.layout import BY_PIXEL, BY_ROW, Batch, Job, Lists, Step
from digitnet.native.language import inline, kernel
from digitnet.native.memory import append_nonzero, load, prefetch
from digitnet.native.records import CACHE_LINE
from digitnet.native.target import LANES

_ROWS_AHEAD = 2  # shuffled rows come from main memory


@kernel
def load_batch(job: Job, step: Step, batch: Batch) -> None:
    if len(job.pixels):
        _load_rows(job, step, batch, job.pixels, 1)
    else:
        _load_rows(job, step, batch, job.features, 4)
    if job.sparse and job.learns:
        _list_by_pixel(batch.lists[BY_ROW], batch.lists[BY_PIXEL], step.rows)


@inline
def _load_rows(job: Job, step: Step, batch: Batch, images: Any, item_size: int) -> None:
    for row in range(step.rows):
        place = step.start + row
        image = images[job.rows[place] if len(job.rows) else place]
        if place + _ROWS_AHEAD < len(job.rows):
            upcoming = images[job.rows[place + _ROWS_AHEAD]]
            for byte in range(0, len(image) * item_size, CACHE_LINE):
                prefetch(upcoming, byte)

        if job.sparse:
            lists, count, whole = batch.lists[BY_ROW], 0, len(image) // 8 * 8
            values, positions = lists.values[row], lists.positions[row]
            for start in range(0, whole, 8):
                count = append_nonzero(values, positions, count, image, start)
            for pixel in range(whole, len(image)):
                values[count], positions[count] = image[pixel], pixel
                count += 1
            _close(lists, row, count)
        else:
            whole = len(image) // LANES
            for panel in range(whole):
                batch.panels[panel, row] = job.gain * load(image, panel * LANES) + job.offset
            for lane in range(len(image) - whole * LANES):
                batch.panels[whole, row, lane] = job.gain * image[whole * LANES + lane] + job.offset


@kernel
def _list_by_pixel(by_row: Lists, by_pixel: Lists, rows: int) -> None:
    for pixel in range(len(by_pixel.counts)):
        by_pixel.counts[pixel] = 0
    for row in range(rows):
        for entry in range(by_row.counts[row]):
            pixel, value = by_row.positions[row, entry], by_row.values[row, entry]
            count = by_pixel.counts[pixel]
            by_pixel.positions[pixel, count], by_pixel.values[pixel, count] = row, value
            by_pixel.counts[pixel] = count + 1
    for pixel in range(len(by_pixel.counts)):
        _close(by_pixel, pixel, by_pixel.counts[pixel])


@inline
def _close(lists: Lists, index: int, count: int) -> None:
    """Record a list's length, and put a zero after it so that it can be read in pairs."""
    lists.counts[index] = count
    lists.positions[index, count], lists.values[index, count] = 0, 0
