"""Input past a limit is refused by a real process that may use little memory and time."""

import gzip
import io
import json
import lzma
import struct
import subprocess
import sys
import tarfile
import zipfile
import zlib
from pathlib import Path

import numpy as np
import pytest
import xlsxwriter

pytestmark = pytest.mark.skipif(sys.platform != "linux", reason="uses Linux's resource limits")

MODEL = Path(__file__).parents[1] / "network" / "format-1" / "committee.safetensors"
MEMORY, CPU_SECONDS = 2**29, 20


def idx_header(*sides):
    return struct.pack(f">HBB{len(sides)}I", 0, 8, len(sides), *sides)


def gzip_bomb(path):
    """2 GiB of blank images, from 2 MB."""
    path.write_bytes(gzip.compress(idx_header(2**19, 64, 64)) + gzip.compress(bytes(2**22)) * 512)


def zip_bomb(path):
    with zipfile.ZipFile(path, "w", zipfile.ZIP_DEFLATED) as archive:
        archive.writestr("images.idx", idx_header(2**19, 64, 64) + bytes(2**25))


def xz_bomb(path):
    path.write_bytes(lzma.compress(idx_header(2**19, 64, 64)) + lzma.compress(bytes(2**22), preset=0) * 512)


def tar_bomb(path):
    member = tarfile.TarInfo("images.npy")
    member.size = 2**31
    path.write_bytes(gzip.compress(member.tobuf()) + gzip.compress(bytes(2**22)) * 512)


def far_apart_cells(path):
    with xlsxwriter.Workbook(path) as book:
        sheet = book.add_worksheet()
        sheet.write(0, 0, 1)
        sheet.write(2_900, 16_000, 1)


def huge_array(path):
    header = io.BytesIO()
    np.lib.format.write_array_header_1_0(
        header, {"descr": "<f8", "fortran_order": False, "shape": (2**30, 64)}
    )
    path.write_bytes(header.getvalue())


def huge_file(path):
    with path.open("wb") as file:
        file.truncate(17 * 2**30)  # sparse, so it takes no room


def long_line(path):
    path.write_bytes(b"0," * 2**23)


def huge_picture(path):
    def chunk(content):
        return struct.pack(">I", len(content) - 4) + content + struct.pack(">I", zlib.crc32(content))

    header = b"IHDR" + struct.pack(">IIBBBBB", 13_000, 13_000, 8, 6, 0, 0, 0)
    parts = header, b"IDAT" + zlib.compress(bytes(10**6)), b"IEND"
    path.write_bytes(b"\x89PNG\r\n\x1a\n" + b"".join(map(chunk, parts)))


def huge_network(path):
    content = MODEL.read_bytes()
    length = int.from_bytes(content[:8], "little")
    header = content[8 : 8 + length].replace(b'hidden\\": [', b'hidden\\": [65536, 65536, ')
    path.write_bytes(len(header).to_bytes(8, "little") + header + content[8 + length :])


DATA = [
    (gzip_bomb, "data {}", "over 500 times"),
    (zip_bomb, "data {}", "over 500 times"),
    (xz_bomb, "data {}", "over 500 times"),
    (tar_bomb, "data {}", "over 500 times"),
    (far_apart_cells, "data {}", "cells or more; the limit is"),
    (huge_array, "data {}", "the limit is 4,000,000,000"),
    (huge_file, "data {}", "the limit is 16 GiB"),
    (long_line, "data {}", "longer than the limit"),
]
OTHERS = [
    (huge_picture, "read {}", "150 megapixels"),
    (huge_network, "eval {}", "the limit is 250,000,000"),
    (Path.touch, "train basic --hidden 65536,65536", "the limit is 250,000,000"),
]
UNDER_A_CAP = f"""
import json, resource, sys
resource.setrlimit(resource.RLIMIT_DATA, ({MEMORY}, {MEMORY}))
resource.setrlimit(resource.RLIMIT_CPU, ({CPU_SECONDS}, {CPU_SECONDS}))
from click.testing import CliRunner
from digitnet.cli.main import program
for line in sys.argv[1:]:
    result = CliRunner().invoke(program, line.split(), catch_exceptions=False)
    print(json.dumps([result.exit_code, result.stderr]))
"""


@pytest.mark.parametrize("cases", [DATA, OTHERS], ids=["data", "others"])
def test_refusal_under_a_cap(tmp_path, monkeypatch, cases):
    """Several commands share a process, because starting one takes longer than a refusal."""
    for write, _, _ in cases:
        write(tmp_path / write.__name__)
    monkeypatch.setenv("OPENBLAS_NUM_THREADS", "1")  # it sets memory aside for each core
    lines = [words.format(write.__name__) for write, words, _ in cases]
    done = subprocess.run([sys.executable, "-c", UNDER_A_CAP, *lines], cwd=tmp_path, capture_output=True)
    assert done.returncode == 0, done.stderr
    for (write, _, message), answer in zip(cases, done.stdout.splitlines(), strict=True):
        status, told = json.loads(answer)
        assert status == 1 and message in told, write.__name__
