"""How much data is accepted. Each limit is checked before the memory is spent."""

from digitnet.errors import DigitnetError
from digitnet.language import msg

MAX_FILE_BYTES = 16 * 2**30  # one file, or all the files of an archive, unzipped
MAX_PICTURE_BYTES = 2**29  # one picture inside an archive
MAX_VALUES = 4_000_000_000  # in one split: a million images of 64×64, nearly
MAX_COLUMNS = 70_000  # of a table: 256×256 pixels and some more
MAX_LINES = 10_000_000  # of a text table
MAX_CELLS = 50_000_000  # of a workbook: MNIST's training set fits
MAX_FILES = 2_000_000  # in a folder or an archive
MAX_CLASSES = 10_000
MAX_EXPANSION = 500  # real images unzip to 5 to 200 times their size; a file of one repeated byte to 1,000
FREE_EXPANSION_BYTES = 16 * 2**20  # up to here, any expansion is accepted


def check_bytes(name: str, size: int, packed: int | None = None) -> None:
    if size > MAX_FILE_BYTES:
        raise DigitnetError(
            msg(
                "{name} holds {size:,.1f} GiB; the limit is {limit} GiB. Use a part of it.",
                name=name,
                size=size / 2**30,
                limit=MAX_FILE_BYTES // 2**30,
            )
        )
    if packed is not None and size > max(FREE_EXPANSION_BYTES, MAX_EXPANSION * packed):
        raise DigitnetError(
            msg(
                "{name} unzips to over {limit} times its size, which is the limit. "
                "If you trust it, unzip it yourself.",
                name=name,
                limit=MAX_EXPANSION,
            )
        )


def check_count(name: str, count: int, what: str = "", limit: int = MAX_VALUES) -> None:
    if count > limit:
        raise DigitnetError(
            msg(
                "{name} has {count:,} {what} or more; the limit is {limit:,}. Use a part of it.",
                name=name,
                count=count,
                what=what or msg("values"),
                limit=limit,
            )
        )
