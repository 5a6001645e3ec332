"""Opening what torch.save wrote, without running any code from it."""

import pickle
import threading
import warnings
import zipfile
from pathlib import Path
from typing import Any

import safetensors.torch
import torch

from digitnet.data.entries import natural_order
from digitnet.errors import DigitnetError

# The first release that no advisory names. Before 2.10, a file could even get past the restricted loader
# (CVE-2025-32434, CVE-2026-24747); CVE-2026-4538 and PYSEC-2025-194 concern other parts.
SAFE_TORCH = "2.13"
MAX_FILE_BYTES = 4 * 2**30  # unzipped: the largest network, with Adam's state
MAX_PICKLE_BYTES = 16 * 2**20  # all but the tensors; a million logged losses take 9 MB
MAX_CLASSES = 1000

_RESAVE = 'Where its code is at hand, save the weights alone: torch.save(model.state_dict(), "weights.pt")'
_OLD_FORMAT = pickle.dumps(torch.serialization.MAGIC_NUMBER, protocol=2)
_ALLOWING = threading.Lock()  # PyTorch has one list of allowed classes for the whole process


class StandIn:
    """Takes the place of any class or function that a file names. It keeps attributes and does nothing."""

    def __new__(cls, *arguments: object) -> Any:
        # An optimiser keeps its state in one of these, and the loader fills only real dictionaries.
        return {} if cls.__name__ == "defaultdict" else super().__new__(cls)

    def __setstate__(self, state: object) -> None:
        self.attributes = state


def read_torch_file(path: Path) -> object:
    """The file's contents: containers, numbers, text, tensors and stand-ins."""
    if torch.__version__ < SAFE_TORCH:  # PyTorch's string compares as a version
        raise DigitnetError(
            f"PyTorch {torch.__version__} has published security holes, so no file is opened with it. "
            f'Upgrade it first: pip install "torch>={SAFE_TORCH}"'
        )
    try:
        _check_size("It", path.stat().st_size, MAX_FILE_BYTES)
        with path.open("rb") as file:
            start = file.read(len(_OLD_FORMAT))
        with warnings.catch_warnings(action="ignore"):  # of old formats, which are the file's affair
            if start.startswith(b"PK"):
                return _read_zip(path)
            if start[8:9] == b"{":
                return _read_safetensors(path)
            if start == _OLD_FORMAT:
                return _read_old_format(path)
    except DigitnetError:
        raise
    except Exception as error:  # a damaged pickle can raise anything
        reason = str(error).partition("WeightsUnpickler error:")[2].strip() or str(error)
        reason = reason.partition("\n")[0][:150]
        raise DigitnetError(
            f"It is damaged, or holds more than PyTorch can open safely ({reason!r}). {_RESAVE}"
        ) from error
    raise DigitnetError(f"It was not written by torch.save with its usual settings. {_RESAVE}")


def _read_zip(path: Path) -> object:
    with zipfile.ZipFile(path) as archive:
        entries = archive.infolist()
        _check_size("Unzipped, it", sum(entry.file_size for entry in entries), MAX_FILE_BYTES)
        pickles = {Path(entry.filename).name: entry for entry in entries if entry.filename.endswith(".pkl")}
        if "constants.pkl" in pickles:
            raise DigitnetError(f"It is a TorchScript program, which is code. {_RESAVE}")
        if "data.pkl" not in pickles:
            raise DigitnetError(
                "It is a zip archive, but not from torch.save. Unzip it, if the model is inside."
            )
        described = sum(entry.file_size for entry in entries if entry.filename.lower().endswith(".pkl"))
        _check_size("Apart from its tensors, it", described, MAX_PICKLE_BYTES)
        # PyTorch does not compare checksums, so a changed byte would pass as a changed weight.
        if any(entry.CRC for entry in entries) and archive.testzip():
            raise DigitnetError("It is damaged: a checksum is wrong. Copy or download it again.")
    with _ALLOWING, path.open("rb") as file:
        names = torch.serialization.get_unsafe_globals_in_checkpoint(file)
        if len(names) > MAX_CLASSES:
            raise DigitnetError(f"It names {len(names):,} classes; the limit is {MAX_CLASSES:,}. {_RESAVE}")
        file.seek(0)
        with torch.serialization.safe_globals([(_stand_in(name), name) for name in names]):
            return torch.load(file, map_location="cpu", weights_only=True)


def _stand_in(full_name: str) -> type:
    module, _, name = full_name.rpartition(".")
    return type(name, (StandIn,), {"__module__": module})


def _read_old_format(path: Path) -> object:
    try:
        with path.open("rb") as file:
            return torch.load(file, map_location="cpu", weights_only=True)
    except pickle.UnpicklingError as error:
        raise DigitnetError(
            "It is in the format of PyTorch before 1.6 and holds a whole model or other objects, "
            f"which cannot be opened safely. {_RESAVE}"
        ) from error


def _read_safetensors(path: Path) -> object:
    with safetensors.safe_open(str(path), framework="pt") as file:
        if "digitnet_format" in (file.metadata() or {}):
            raise DigitnetError("It is a digitnet model already. Use it as it is.")
    tensors = safetensors.torch.load(path.read_bytes())
    return {name: tensors[name] for name in sorted(tensors, key=natural_order)}  # the format keeps no order


def _check_size(what: str, size: int, limit: int) -> None:
    if size > limit:
        raise DigitnetError(
            f"{what} takes {size / 2**20:,.0f} MiB; the limit is {limit // 2**20:,}. {_RESAVE}"
        )
