"""Local mode and the `serve` command, as real processes."""

import signal
import socket
import subprocess
import sys

import httpx
import numpy as np
import psutil
import pytest

from datahub_joins.encoder.sidecar.client import SidecarError, connect
from datahub_joins.errors import MissingExtra
from tests.encoder.tiny import tiny_backbone
from tests.sidecar.servers import wait_until


def encoder_processes(parent):
    children = [child for child in parent.children() if running(child)]
    return [child for child in children if "sidecar.child" in " ".join(child.cmdline())]


def running(process):
    try:
        return process.status() != psutil.STATUS_ZOMBIE
    except psutil.NoSuchProcess:
        return False


def test_the_child_starts_late_answers_only_us_is_replaced_when_killed_and_ends_with_us(backbone, reference):
    us = psutil.Process()
    others = set(encoder_processes(us))
    with connect(backbone=backbone) as encoder:
        assert encoder.version.startswith("polyjoin-")
        assert set(encoder_processes(us)) == others
        vectors = encoder.embed(["spain", "chile"])
        assert (vectors * reference.embed(["spain", "chile"])).sum(1).min() > 0.99

        (child,) = set(encoder_processes(us)) - others
        (address,) = {c.laddr for c in child.net_connections() if c.status == psutil.CONN_LISTEN}
        assert address.ip == "127.0.0.1"
        stranger = httpx.post(f"http://127.0.0.1:{address.port}/embed", json={"inputs": "a"}, trust_env=False)
        assert stranger.status_code == 401

        child.kill()
        np.testing.assert_allclose(encoder.embed(["spain", "chile"]), vectors)
    assert set(encoder_processes(us)) == others


@pytest.mark.parametrize("forks", [False, True])
def test_a_killed_parent_leaves_no_child_and_never_loaded_torch(backbone, forks):
    script = (
        "import os, sys\n"
        "from datahub_joins.encoder.sidecar.client import connect\n"
        "with connect(backbone=sys.argv[1]) as encoder:\n"
        "    encoder.embed(['a'])\n"
        f"    if {forks} and os.fork() == 0:\n"
        "        os._exit(len(os.read(0, 1)))\n"  # It outlives the parent, with copies of its pipes.
        "    print('torch' in sys.modules, flush=True)\n"
        "    input()"
    )
    pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE, "text": True}
    with subprocess.Popen([sys.executable, "-c", script, backbone], **pipes) as parent:
        assert parent.stdout.readline() == "False\n"
        (child,) = encoder_processes(psutil.Process(parent.pid))
        parent.kill()
        wait_until(lambda: not running(child))


def test_the_childs_failure_to_load_reaches_the_caller(tmp_path):
    tiny_backbone(tmp_path)
    (tmp_path / "model.safetensors").write_bytes(b"cut short")
    with (
        connect(backbone=str(tmp_path)) as encoder,
        pytest.raises(SidecarError, match="not hold a text encoder"),
    ):
        encoder.embed(["a"])


def test_the_missing_extra_is_named(monkeypatch):
    monkeypatch.setitem(sys.modules, "torch", None)
    with pytest.raises(MissingExtra, match="'encoder' extra"), connect():
        pass


def test_serve_gives_the_version_of_local_mode_and_stops_cleanly(backbone, tmp_path):
    command = [sys.executable, "-m", "datahub_joins", "serve", "--port", "0", "--backbone", backbone]
    with subprocess.Popen([*command, "--store", tmp_path], stdout=subprocess.PIPE, text=True) as server:
        try:
            url = server.stdout.readline().split()[-1]
            with connect([url]) as remote, connect(backbone=backbone) as local:
                assert remote.version == local.version
                assert len(remote.embed(["a", "b"])) == 2
        finally:
            server.send_signal(signal.SIGINT)
    assert server.returncode == 0


def test_sigterm_ends_serve_while_a_client_stalls(backbone, tmp_path):
    command = [sys.executable, "-m", "datahub_joins", "serve", "--port", "0", "--backbone", backbone]
    with subprocess.Popen([*command, "--store", tmp_path], stdout=subprocess.PIPE, text=True) as server:
        try:
            url = httpx.URL(server.stdout.readline().split()[-1])
            with socket.create_connection((url.host, url.port), timeout=60) as stalled:
                stalled.sendall(
                    b"POST /embed HTTP/1.1\r\nhost: a\r\ncontent-length: 9\r\nexpect: 100-continue\r\n\r\n"
                )
                assert stalled.recv(100).startswith(b"HTTP/1.1 100")
                server.terminate()
                assert server.wait(20) in (0, -signal.SIGTERM)
        finally:
            server.kill()
