"""Loading a compiled kernel, and compiling it first if no earlier run has."""

import contextlib
import ctypes
import functools
import importlib.util
import os
import re
import sys
import threading
import zlib
from collections.abc import Callable
from pathlib import Path

import llvmlite
import llvmlite.binding as llvm

from digitnet.compiler import target
from digitnet.compiler.records import Record
from digitnet.errors import DigitnetError
from digitnet.files import cache_folder, write_atomically
from digitnet.language import msg, translate

_PACKAGES = Path(__file__).parents[2]
_POINTER = ctypes.c_void_p
# Numba's calling convention: a status, from (result, exception, arguments...)
_ENTRY = ctypes.CFUNCTYPE(ctypes.c_int32, _POINTER, _POINTER, _POINTER, ctypes.c_int64)
_llvm_lock = threading.Lock()

Kernel = Callable[[Record, int], None]


@functools.cache
def kernel(module: str, entry: str = "run") -> Kernel:
    """The module's function `entry(job, thread)`, which releases the GIL."""
    code = _object_code(module, entry)
    with _llvm_lock:
        target.declare_system_calls()
        linker = llvm.create_mcjit_compiler(llvm.parse_assembly(""), target.machine())
        linker.add_object_file(llvm.ObjectFileRef.from_data(code))
        linker.finalize_object()
        function = _ENTRY(linker.get_function_address("run"))
        linker.detach()  # the code must outlive every thread, also at exit
    unread = ctypes.create_string_buffer(16)

    def run(job: Record, thread: int) -> None:
        if function(unread, unread, ctypes.addressof(job), thread) > 0:
            raise IndexError(f"{module} went out of bounds.")

    return run


def _object_code(module: str, entry: str) -> bytes:
    path = cache_folder("kernels") / f"{module}.{entry}-{_fingerprint(module)}.o"
    with contextlib.suppress(OSError):
        stored = path.read_bytes()
        if len(stored) > 4 and stored[:4] == _checksum(stored[4:]):
            return stored[4:]
    code = _compile(module, entry)
    with contextlib.suppress(DigitnetError):  # with nowhere to keep it, the next run compiles again
        write_atomically(path, _checksum(code) + code)
    return code


def _compile(module: str, entry: str) -> bytes:
    import subprocess
    import tempfile

    note = msg("Compiling kernels for this processor, once only ({name})...", name=module)
    print(f"{translate(note)}\n", end="", file=sys.stderr)  # one write, as two threads may be here
    search_path = os.pathsep.join([str(_PACKAGES), *filter(None, sys.path)])
    # `build` optimises the whole kernel, so Numba need not optimise its own functions first.
    settings = {
        "PYTHONPATH": search_path,
        "NUMBA_OPT": "0",
        "NUMBA_DISABLE_JIT": "0",
        "OPENBLAS_NUM_THREADS": "1",
    }
    with tempfile.TemporaryDirectory() as folder:  # not standard output, where any module may print
        file = Path(folder, "kernel.o")
        command = [sys.executable, "-P", "-m", "digitnet.compiler.build", module, entry, str(file)]
        result = subprocess.run(command, env=os.environ | settings, capture_output=True)
        if result.returncode:
            raise RuntimeError(f"Compiling {module} failed:\n{result.stderr.decode(errors='replace')}")
        return file.read_bytes()


def _fingerprint(module: str) -> str:
    """Changes with the processor, Numba, LLVM, and any source of ours that the kernel is built from."""
    sources = _with_imports(module, _with_imports("digitnet.compiler.build", {}))
    numba = importlib.util.find_spec("numba")  # importing it would take longer than a short run
    assert numba and numba.origin
    numba_version = Path(numba.origin).with_name("_version.py").read_bytes()
    setup = (target.TRIPLE, llvmlite.__version__, target.CPU_NAME, target.CPU_FEATURES, target.BOUNDS_CHECKED)
    return (_checksum(b"".join(sources.values())) + _checksum(repr(setup).encode() + numba_version)).hex()


def _with_imports(module: str, sources: dict[str, bytes]) -> dict[str, bytes]:
    """Add the source of a module, and of all that it imports from this package, directly or not."""
    path = _PACKAGES.joinpath(*module.split(".")).with_suffix(".py")
    if module not in sources and path.is_file():
        sources[module] = path.read_bytes()
        for package, name in re.findall(r"from (digitnet[\w.]*) import (\w*)", sources[module].decode()):
            _with_imports(package, _with_imports(f"{package}.{name}", sources))  # the name may be a module's
    return sources


def _checksum(content: bytes) -> bytes:
    return zlib.crc32(content).to_bytes(4)
