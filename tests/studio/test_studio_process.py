"""`digitnet studio` as a real process."""

import http.client
import os
import signal

import numpy as np
import pytest

from digitnet.studio.limits import MAX_PICTURE_BYTES, MAX_REQUEST_BYTES


@pytest.mark.parametrize(
    ("path", "header", "status"),
    [
        ("/api/read", ("content-length", MAX_PICTURE_BYTES + 1), 413),
        ("/api/runs", ("content-length", MAX_REQUEST_BYTES + 1), 413),
        ("/api/read", ("transfer-encoding", "chunked"), 411),
    ],
)
def test_an_oversized_upload_is_refused_before_its_body_is_sent(server, path, header, status):
    connection = http.client.HTTPConnection("127.0.0.1", server.api.base_url.port, timeout=60)
    connection.putrequest("POST", path)
    connection.putheader(*header)
    connection.endheaders()
    assert connection.getresponse().status == status
    connection.close()


def test_a_taken_port_and_a_missing_model_are_explained(server, cli):
    assert "--port" in cli("studio", "--no-browser", "--port", server.api.base_url.port, status=1).stderr
    assert "no model file" in cli("studio", "lost.safetensors", "--no-browser", "--port", 0, status=1).stderr


@pytest.mark.skipif(os.name == "nt", reason="One process cannot send Ctrl-C to just one other.")
def test_with_no_model_it_trains_one_and_ctrl_c_ends_a_paused_run(studio_process, runs_when, mnist, tmp_path):
    np.savez(tmp_path / "我的 data.npz", images=mnist.train.images[:300], labels=mnist.train.labels[:300])
    with studio_process(tmp_path, "--data", "我的 data.npz") as studio:
        assert studio.api.get("/studio").json()["model"] == "quick"
        assert studio.api.get("/models/0").json()["shape"] == [28, 28]
        studio.api.post("/runs", json={"recipe": "basic", "settings": {"epochs": 100_000}})
        [run] = runs_when(studio.api, lambda runs: runs[0]["points"])
        assert "--data '我的 data.npz'" in run["command"]
        studio.api.patch("/runs", json={"paused": True})
        studio.process.send_signal(signal.SIGINT)
        assert studio.process.wait(60) == 0
        assert "Traceback" not in studio.process.stderr.read()
    assert [path.name for path in tmp_path.iterdir()] == ["我的 data.npz"]
