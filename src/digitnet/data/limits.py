"""How much data is accepted. Each limit is checked before the memory is spent."""

from digitnet.errors import DigitnetError

MAX_FILE_BYTES = 16 * 2**30  # one file, or all the files of an archive, unzipped
MAX_PICTURE_BYTES = 2**29  # one picture inside an archive
MAX_VALUES = 4_000_000_000  # in one split: a million images of 64×64, nearly
MAX_COLUMNS = 70_000  # of a table: 256×256 pixels and some more
MAX_LINES = 10_000_000  # of a text table
MAX_FILES = 2_000_000  # in a folder or an archive
MAX_CLASSES = 10_000
MAX_EXPANSION = 500  # real images unzip to 5 to 200 times their size; a file of one repeated byte to 1,000
FREE_EXPANSION_BYTES = 16 * 2**20  # up to here, any expansion is accepted


def check_bytes(name: str, size: int, packed: int | None = None) -> None:
    if size > MAX_FILE_BYTES:
        raise DigitnetError(
            f"{name} holds {size / 2**30:,.1f} GiB; the limit is {MAX_FILE_BYTES // 2**30} GiB. "
            "Use a part of it."
        )
    if packed is not None and size > max(FREE_EXPANSION_BYTES, MAX_EXPANSION * packed):
        raise DigitnetError(
            f"{name} unzips to over {MAX_EXPANSION} times its size, which is the limit. "
            "If you trust it, unzip it yourself."
        )


def check_count(name: str, count: int, what: str = "values", limit: int = MAX_VALUES) -> None:
    if count > limit:
        raise DigitnetError(f"{name} has {count:,} {what} or more; the limit is {limit:,}. Use a part of it.")
