"""Serving the page from a background thread."""

import asyncio
import os
import re
import secrets
import socket
import subprocess
import sys
import threading
from collections.abc import Iterator
from concurrent.futures import Future
from contextlib import contextmanager
from ipaddress import ip_address

from aiohttp import web

from edge.config import MqttConfig
from edge.errors import ConfigError
from host_tools.viewer.access import is_loopback
from host_tools.viewer.board import Board
from host_tools.viewer.routes import Routes


@contextmanager
def serve(
    broker: MqttConfig,
    bench: str | None = None,
    *,
    host: str = "127.0.0.1",
    port: int = 0,
    token: str | None = None,
) -> Iterator[str]:
    """Yield the page's address. Port 0 is any free one. Beyond loopback there is always a token."""
    if token is not None and not re.fullmatch(r"[A-Za-z0-9_-]{16,}", token):
        raise ConfigError("The token is weak. Use 16 or more letters, digits, '-' or '_'.")
    if token is None and not is_loopback(host):
        token = secrets.token_urlsafe(18)
    board = Board(broker, bench)
    with _listen(host, port) as listener, board.link:
        address = _address(listener)
        stopping: Future[None] = Future()
        serving = _serve(Routes(board).app(token), listener, stopping)
        thread = threading.Thread(target=asyncio.run, args=[serving], name="viewer", daemon=True)
        thread.start()
        try:
            yield f"{address}?token={token}" if token else address
        finally:
            stopping.set_result(None)
            thread.join()


def open_browser(url: str) -> None:
    """In a process of its own: a browser may print among `--json` results, or never return."""
    # Without a desktop, `webbrowser` would start a text browser.
    if sys.platform != "linux" or {"DISPLAY", "WAYLAND_DISPLAY", "BROWSER"} & os.environ.keys():
        subprocess.Popen(
            [sys.executable, "-I", "-m", "webbrowser", url],
            stdin=subprocess.DEVNULL,
            stdout=subprocess.DEVNULL,
            stderr=subprocess.DEVNULL,
            start_new_session=True,
        )


async def _serve(app: web.Application, listener: socket.socket, stopping: Future[None]) -> None:
    runner = web.AppRunner(app, access_log=None, shutdown_timeout=0.05, handler_cancellation=True)
    await runner.setup()
    await web.SockSite(runner, listener).start()
    await asyncio.wrap_future(stopping)
    await runner.cleanup()


def _listen(host: str, port: int) -> socket.socket:
    try:
        family = socket.AF_INET6 if ":" in host else socket.AF_INET
        return socket.create_server((host, port), family=family)
    except OSError as error:
        cause = str(error.strerror).partition(" (")[0]
        raise ConfigError(
            f"Cannot serve on {host}, port {port}: {cause}. Choose another with --host or --port."
        ) from error


def _address(listener: socket.socket) -> str:
    host, port = listener.getsockname()[:2]
    if ip_address(host).is_unspecified:
        host = socket.gethostname()
    return f"http://[{host}]:{port}/" if ":" in host else f"http://{host}:{port}/"
