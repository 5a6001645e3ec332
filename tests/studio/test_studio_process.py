"""`digitnet studio` as a real process, and `serve` in a notebook."""

import asyncio
import http.client
import os
import re
import signal
import socket
import subprocess
import sys

import httpx
import numpy as np
import pytest
from click.testing import CliRunner

from digitnet.studio import connections
from digitnet.studio.limits import MAX_PICTURE_BYTES, MAX_REQUEST_BYTES
from digitnet.studio.server import serve


def test_an_oversized_upload_is_refused_before_its_body_is_sent(studio):
    for path, header, status in [
        ("/api/readings", ("content-length", MAX_PICTURE_BYTES + 1), 413),
        ("/api/runs", ("content-length", MAX_REQUEST_BYTES + 1), 413),
        ("/api/readings", ("transfer-encoding", "chunked"), 411),
    ]:
        connection = http.client.HTTPConnection("127.0.0.1", studio.port, timeout=60)
        connection.putrequest("POST", path)
        connection.putheader(*header)
        connection.endheaders()
        assert connection.getresponse().status == status
        connection.close()


@pytest.mark.skipif(sys.platform != "linux", reason="Only Linux tells who holds a connection.")
def test_another_user_of_the_computer_is_refused(studio, monkeypatch):
    with socket.create_connection(("127.0.0.1", studio.port)) as own:
        assert list(connections.users_of(own.getsockname()[1], studio.port)) == [os.getuid()]
    for user in (os.getuid() + 1, None):
        monkeypatch.setattr(connections, "users_of", lambda *ports, user=user: [user])
        with socket.create_connection(("127.0.0.1", studio.port), timeout=60) as other:
            assert re.match(rb"(?s)HTTP/1.1 403.*another user", other.makefile("rb").read())


def test_a_taken_port_and_a_missing_model_are_explained(studio):
    from digitnet.cli.studio import command

    for words, expected in [
        (["--port", studio.port], "--port"),
        (["lost.safetensors", "--port", 0], "no model file"),
    ]:
        assert expected in str(CliRunner().invoke(command, ["--no-browser", *map(str, words)]).exception)


def test_in_a_notebook_serve_returns_at_once_and_links_through_a_named_proxy(
    basic_model, tmp_path, monkeypatch
):
    async def cell():  # Jupyter runs a cell inside an event loop
        return serve(basic_model, work=tmp_path, port=0, hosts=["hub.invalid"])

    monkeypatch.setenv("JUPYTERHUB_SERVICE_PREFIX", "/user/li/")
    studio = asyncio.run(cell())
    try:
        assert f'href="/user/li/proxy/{studio.port}/"' in studio._repr_html_()
        page = httpx.get(studio.address, headers={"host": "hub.invalid"}, trust_env=False, timeout=60).text
        assert 'id="pad"' in page and not re.search(r'(src|href)="/', page)  # the proxy adds a prefix
    finally:
        studio.stop()
    with pytest.raises(httpx.ConnectError):
        httpx.get(studio.address, trust_env=False)


@pytest.mark.skipif(os.name == "nt", reason="One process cannot send Ctrl-C to just one other.")
def test_with_no_model_it_trains_one_and_ctrl_c_keeps_a_paused_run(wait_for, mnist, tmp_path):
    np.savez(tmp_path / "我的 data.npz", images=mnist.train.images[:300], labels=mnist.train.labels[:300])
    command = [sys.executable, "-X", "utf8", "-m", "digitnet", "studio", "--no-browser", "--port", "0"]
    with subprocess.Popen(
        [*command, "--data", "我的 data.npz"],
        cwd=tmp_path,
        stderr=subprocess.PIPE,
        encoding="utf-8",
        preexec_fn=lambda: signal.signal(signal.SIGINT, signal.SIG_DFL),  # a background job ignores it
    ) as process:
        try:
            address = next(found[0] for line in process.stderr if (found := re.search(r"http://\S+", line)))
            with httpx.Client(base_url=f"{address}api", trust_env=False, timeout=120) as api:
                assert '<option value="0">quick<' in api.get(address).text
                assert len(api.get("/models/0").json()["examples"]["labels"]) == 30
                assert not (tmp_path / "studio-work").exists()
                api.post("/runs", json={"recipe": "basic", "settings": {"epochs": 100_000}})
                [run] = wait_for(api, "runs", lambda runs: runs[0]["points"])
                assert "--data '我的 data.npz'" in run["command"]
                api.patch("/runs", json={"paused": True})
            process.send_signal(signal.SIGINT)
            assert process.wait(60) == 0
            assert "Traceback" not in process.stderr.read()
        finally:
            process.kill()
    assert (tmp_path / "studio-work/runs/1/model.safetensors").exists()
