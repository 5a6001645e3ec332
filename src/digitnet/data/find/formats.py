"""What kind of file an entry is: by its name among others, and by its first bytes once it is chosen."""

import codecs
import re
from functools import cache
from typing import Literal

from digitnet.data.find.entries import Entry, names_in_zip
from digitnet.data.find.names import LABEL_TITLES
from digitnet.errors import DigitnetError
from digitnet.language import msg

Format = Literal[
    "npy", "idx", "parquet", "zip", "tar", "workbook", "mat", "hdf5", "pickle", "picture", "text"
]

SHEET_MARK = "digitnet sheet of samples"  # in the PNG that `digitnet data` writes

_MOST_COLUMNS_OF_LABELS = 12
_DATA_NAME = re.compile(
    r"(\.(csv|tsv|txt|dat|data|tra|tes|train|test|np[yz]|parquet|idx\d?|zip|tar|tgz|xls[xm]?|mat|h5|hdf5|pkl|pickle)"
    r"|idx\d.\w+|ubyte)(\.(gz|bz2|xz))?$"
)
_NOT_DATA = re.compile(r"(readme|licen[cs]e|requirements|submission|mapping)\.\w+$")
_BITMAP = rb"([01]{8,}\s*[\r\n]){4}"
_SIGNATURES: dict[Format, bytes] = {
    "npy": rb"\x93NUMPY",
    "idx": rb"\0\0[\x08\x09\x0b-\x0e]",
    "parquet": rb"PAR1",
    "zip": rb"PK(\x03\x04|\x05\x06)",
    "tar": rb".{257}ustar",
    "workbook": rb"\xd0\xcf\x11\xe0",
    "mat": rb"MATLAB \d",
    "hdf5": rb"\x89HDF",
    "pickle": rb"\x80[\x02-\x05]|[(}\]].{,99}?cnumpy",
    "picture": rb"\x89PNG|\xff\xd8\xff|GIF8[79]a|II\*\0|MM\0\*|RIFF....WEBP|....ftyp(hei|mif|avi)|" + _BITMAP,
}
_FOREIGN = {
    "PDF": rb"%PDF",
    "7-Zip": rb"7z\xbc\xaf",
    "RAR": rb"Rar!",
    "Zstandard": rb"\x28\xb5\x2f\xfd",
    "SQLite": rb"SQLite format",
    "Arrow": rb"ARROW1|FEA1|\xff\xff\xff\xff",
    "RData": rb"RD[XA][23]\n|X\n\0\0",
    "NetCDF": rb"CDF[\x01\x02]",
    "safetensors": rb'.{4}\0\0\0\0\{"',
    "Git LFS pointer": rb"version https://git-lfs",
    "HTML/XML": rb"\s*<[!?a-zA-Z]",
    "JSON": rb'\s*(\{\s*"|\[\s*[\[{])',
    "ARFF": rb"(?i:(\s*%[^\n]*\n)*\s*@relation)",
    "LIBSVM": rb"[-+.\d]+( +\d+:[-+.\de]+){2}",
}
_FOREIGN_IN_ZIP = {
    "data.pkl": "PyTorch",
    "document.xml": "Word",
    "workbook.bin": "XLSB",
    "mimetype": "OpenDocument",
}


def is_picture(entry: Entry) -> bool:
    return _is_picture_suffix(entry.name.rpartition(".")[2].lower())


def is_data(entry: Entry) -> bool:
    name = entry.name.lower()
    return bool(_DATA_NAME.search(name)) and not _NOT_DATA.search(name) and not is_picture(entry)


def is_bitmap(entry: Entry) -> bool:
    """A picture as lines of 0 and 1."""
    return entry.name.lower().endswith(".txt") and bool(re.match(_BITMAP, entry.read(4096)))


def holds_labels(entry: Entry) -> bool:
    """Whether it is a narrow CSV file with a header such as `file,label`."""
    if not entry.name.lower().endswith((".csv", ".tsv")):
        return False
    header = entry.read(4096).partition(b"\n")[0].removeprefix(codecs.BOM_UTF8)
    titles = {title.strip(b'" \r').lower() for title in re.split(rb"[,;\t]", header)}
    known = {title.encode(code) for title in LABEL_TITLES - {"y"} for code in ("utf-8", "gbk")}
    are_answers = bool(titles & {b"confidence", b"imageid"})  # as `predict --out` writes them
    return len(titles) <= _MOST_COLUMNS_OF_LABELS and bool(titles & known) and not are_answers


def is_our_sheet(entry: Entry) -> bool:
    return entry.name.lower().endswith(".png") and SHEET_MARK.encode() in entry.read(200)


def format_of(entry: Entry) -> Format:
    """A format that digitnet does not read is named in an error."""
    start, name = entry.read(4096), entry.name.lower()
    found = next((kind for kind, signature in _SIGNATURES.items() if re.match(signature, start, re.S)), None)
    if found == "zip" and not name.endswith(".npz"):
        inside = {path.partition("/")[2] or path for path in names_in_zip(entry)}
        for member in inside & _FOREIGN_IN_ZIP.keys():
            if member != "data.pkl" or "version" in inside:
                raise _foreign(entry, _FOREIGN_IN_ZIP[member])
        return "workbook" if "workbook.xml" in inside else "zip"
    if found:
        return found
    for title, signature in _FOREIGN.items():
        if re.match(signature, start, re.S):
            raise _foreign(entry, title)
    if named := re.search(r"idx(?=\d.ubyte)|(?<=\.)(idx|mat)(?=(\.gz)?$)", name):  # MAT 4 has no signature
        return "mat" if named[0] == "mat" else "idx"
    if re.search(rb"\0\0\0|[\x01-\x08]{2}", start):  # UTF-16 has its zeros singly
        raise _foreign(entry, entry.name.rpartition(".")[2].upper() if "." in name else start[:4].hex(" "))
    return "text"


@cache
def _is_picture_suffix(suffix: str) -> bool:
    if suffix in ("gz", "bz2", "xz") or _DATA_NAME.search(f".{suffix}"):  # Pillow is slow to import
        return False
    from digitnet.imaging.pictures import PICTURE_SUFFIXES

    return f".{suffix}" in PICTURE_SUFFIXES


def _foreign(entry: Entry, title: str) -> DigitnetError:
    return DigitnetError(
        msg(
            "{name} is in a format that digitnet cannot read as data ({format}). "
            "Save it as CSV, .xlsx, NumPy, IDX, Parquet, MAT, HDF5 or pictures.",
            name=str(entry),
            format=title,
        )
    )
