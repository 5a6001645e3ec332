"""Opening what torch.save wrote, without running any code from it."""

import pickle
import threading
import zipfile
from pathlib import Path

import torch

from digitnet.errors import DigitnetError
from digitnet.interop.saved import StandIn
from digitnet.language import msg, sentences

# Before it, a pickle could get past PyTorch's restricted loader (CVE-2025-32434, CVE-2026-24747).
SAFE_TORCH = "2.10"
MAX_PICKLE_BYTES = 16 * 2**20  # all but the tensors; a million logged losses take 9 MB
MAX_CLASSES = 1000

_RESAVE = msg('If you have its code, save only the weights: torch.save(model.state_dict(), "weights.pt")')
_ALLOWING = threading.Lock()  # PyTorch has one list of allowed classes for the whole process


def read_torch_file(path: Path, archive: zipfile.ZipFile | None) -> object:
    """Containers, numbers, text, tensors and stand-ins. Before PyTorch 1.6, a file was no archive."""
    if torch.__version__ < SAFE_TORCH:  # PyTorch's string compares as a version
        raise DigitnetError(
            msg(
                'PyTorch {version} cannot open such a file safely. Upgrade it: pip install "torch>={safe}". '
                "Or, in Python, give the module itself to digitnet.import_model.",
                version=torch.__version__,
                safe=SAFE_TORCH,
            )
        )
    try:
        with _ALLOWING, path.open("rb") as file:
            names = []
            if archive:
                _check_archive(archive)
                names = torch.serialization.get_unsafe_globals_in_checkpoint(file)
                file.seek(0)
            if len(names) > MAX_CLASSES:
                problem = msg("It names over {limit:,} classes, which is the limit.", limit=MAX_CLASSES)
                raise DigitnetError(sentences(problem, _RESAVE))
            with torch.serialization.safe_globals([(_stand_in(name), name) for name in names]):
                return torch.load(file, map_location="cpu", weights_only=True)
    except pickle.UnpicklingError as error:
        problem = msg("It is damaged, or holds more than PyTorch can open safely.")
        if not archive:
            problem = msg(
                "It is in the format of PyTorch before 1.6, from which only tensors are safe to open."
            )
        raise DigitnetError(sentences(problem, _RESAVE)) from error


def _check_archive(archive: zipfile.ZipFile) -> None:
    entries = archive.infolist()
    if any(entry.filename.endswith("/constants.pkl") for entry in entries):
        raise DigitnetError(sentences(msg("It is a TorchScript program, which is code."), _RESAVE))
    if (
        sum(entry.file_size for entry in entries if entry.filename.lower().endswith(".pkl"))
        > MAX_PICKLE_BYTES
    ):
        problem = msg(
            "Besides its tensors it holds over {limit} MiB, which is the limit.", limit=MAX_PICKLE_BYTES >> 20
        )
        raise DigitnetError(sentences(problem, _RESAVE))
    # PyTorch does not compare checksums, so a changed byte would pass as a changed weight.
    if any(entry.CRC for entry in entries) and archive.testzip():
        raise zipfile.BadZipFile


def _stand_in(full_name: str) -> type:
    module, _, name = full_name.rpartition(".")
    return type(name, (StandIn,), {"__module__": module})
