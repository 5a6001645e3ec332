"""Downloads, from a local server alone: the real mirrors are replaced before anything is fetched."""

import gzip
import hashlib
import threading
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from types import SimpleNamespace

import numpy as np
import pytest

from digitnet.data.find import downloads
from digitnet.data.loading import load_data
from digitnet.errors import DigitnetError

BAD = ("refuses", "stalls", "page", "half", "endless")


@pytest.fixture
def mirrors(folder, digits, idx_bytes, monkeypatch):
    contents = [
        gzip.compress(idx_bytes(values[rows])) for rows in (slice(100), slice(100, 120)) for values in digits
    ]
    files = dict(zip([*downloads.FILES["train"], *downloads.FILES["test"]], contents, strict=True))
    asked, finished = [], threading.Event()

    class Handler(BaseHTTPRequestHandler):
        def do_GET(self):
            _, manner, name = self.path.split("/")
            asked.append(manner)
            if manner == "refuses":
                return self.send_error(503)
            body = {"page": b"<html>Sign in</html>", "endless": bytes(300_000)}.get(manner, files[name])
            self.send_response(200)
            self.send_header("Content-Length", str(len(body)))
            self.end_headers()
            self.wfile.write(body[:50] if manner in ("half", "stalls") else body)
            if manner == "stalls":
                finished.wait()

        def log_message(self, *_):
            pass

    server = ThreadingHTTPServer(("127.0.0.1", 0), Handler)
    threading.Thread(target=server.serve_forever, args=(0.01,), daemon=True).start()
    address = f"http://127.0.0.1:{server.server_port}"

    def use(*manners):
        hashes = tuple(hashlib.sha256(content).hexdigest() for content in contents)
        entry = downloads.Download("A set.", tuple(f"{address}/{manner}/" for manner in manners), hashes)
        monkeypatch.setitem(downloads.DOWNLOADS, "kmnist", entry)

    use()
    monkeypatch.setenv("no_proxy", "127.0.0.1")
    monkeypatch.setattr(downloads, "cache_folder", lambda _: folder)
    monkeypatch.setattr(downloads, "TIMEOUT_SECONDS", 0.5)
    monkeypatch.setattr(downloads, "MAX_DOWNLOAD_BYTES", 200_000)
    yield SimpleNamespace(use=use, asked=asked, address=address, cache=folder / "kmnist")
    finished.set()
    server.shutdown()
    server.server_close()


def test_mirrors_are_tried_in_turn_and_the_set_is_fetched_once(mirrors, digits, capsys):
    mirrors.use(*BAD, "good")
    for _ in range(2):
        assert np.array_equal(load_data("kmnist").train.images, digits[0][:100].reshape(100, -1))
        assert mirrors.asked == [*BAD, *["good"] * 4]
    printed = capsys.readouterr()
    assert not printed.out
    assert "t10k-images" in printed.err


def test_when_all_fail_nothing_is_kept_and_the_message_says_what_to_do(mirrors):
    mirrors.use(*BAD)
    causes = "HTTP 503.*no answer in time.*hash differs.*too much.*--mirror.*put them in .*kmnist"
    with pytest.raises(DigitnetError, match=f"(?s){causes}"):
        load_data("kmnist")
    assert not list(mirrors.cache.iterdir())


def test_a_users_mirror_comes_first_and_a_damaged_cache_is_mended(mirrors):
    mirrors.use("refuses")
    load_data("kmnist", mirror=f"{mirrors.address}/good")
    (mirrors.cache / downloads.FILES["test"][0]).write_bytes(b"damaged")
    assert len(load_data("kmnist", mirror=f"{mirrors.address}/good").test) == 20
    assert mirrors.asked == ["good"] * 5
