"""Every command of `palpa-edge`."""

import logging
import signal
import threading
from pathlib import Path
from typing import Annotated

import typer

from edge.entry import new_app

app = new_app("The daemon that runs a Palpa bench, and its checks.")

ConfigFile = Annotated[
    Path, typer.Option("--config", metavar="FILE", help="The bench's TOML configuration.")
]


@app.command()
def run(config: ConfigFile) -> None:
    """Run the bench until Ctrl-C or SIGTERM, which back the stage off first.

    Example: palpa-edge run --config /etc/palpa/palpa.toml
    """
    from edge.daemon.footprint import keep_small

    keep_small()
    from edge.config import load_config

    settings = load_config(config)
    stop = threading.Event()
    for number in (signal.SIGINT, signal.SIGTERM, signal.SIGHUP):
        if number != signal.SIGHUP or signal.getsignal(number) != signal.SIG_IGN:
            signal.signal(number, lambda *_: stop.set())
    logging.basicConfig(level=logging.INFO, format="%(message)s")
    from edge.daemon.supervisor import run_daemon

    run_daemon(settings, stop)


@app.command()
def doctor(
    config: ConfigFile,
    as_json: Annotated[bool, typer.Option("--json", help="One JSON object a check.")] = False,
) -> None:
    """Check the configuration, devices, model, broker, disk and clock. Stop the daemon first.

    Example: palpa-edge doctor --config /etc/palpa/palpa.toml
    """
    from edge.daemon.doctor import run_doctor

    if not run_doctor(config, as_json):
        raise typer.Exit(1)


@app.command()
def safe_off(config: ConfigFile) -> None:
    """Disable the motor and put out the lights. systemd runs this after a crash too.

    Example: palpa-edge safe-off --config /etc/palpa/palpa.toml
    """
    from edge.config import load_config
    from edge.devices.gpio import make_safe

    make_safe(load_config(config))
