import json
import os
import signal
import subprocess
import time
import urllib.request

import psutil
import pytest

from tests.support.programs import BIN, palpa


def test_the_demo_prints_only_results_as_json(tmp_path):
    # Chrome talks on standard output like this when it is already open.
    browser = "sh -c 'echo Opening in existing browser session.; echo $0 > opened' %s"
    done = palpa(
        "demo", "--presses", 2, "--json", cwd=tmp_path, env=os.environ | {"BROWSER": browser}
    )
    assert (tmp_path / "opened").read_text() in done.stderr
    results = [json.loads(line) for line in done.stdout.splitlines()]
    assert [result["sequence"] for result in results] == [1, 2]
    for result in results:
        assert result["simulated"]
        assert result["peak_force_n"] == pytest.approx(2, abs=0.06)
        assert sum(result["probabilities"].values()) == pytest.approx(1, abs=1e-5)
    assert len(done.stderr.splitlines()) == 1


def test_the_demo_serves_its_page_and_leaves_nothing_after_ctrl_c(tmp_path):
    with subprocess.Popen(
        [BIN / "palpa", "demo", "--presses", "99", "--no-browser"],
        stdout=subprocess.PIPE,
        stderr=subprocess.PIPE,
        text=True,
        env=os.environ | {"TMPDIR": str(tmp_path)},
        preexec_fn=lambda: signal.signal(signal.SIGINT, signal.SIG_DFL),
    ) as demo:
        try:
            url = demo.stderr.readline().split()[-1]
            assert "[simulated]" in demo.stdout.readline()
            opener = urllib.request.build_opener(urllib.request.ProxyHandler({}))
            assert b"Palpa" in opener.open(url).read()
            children = psutil.Process(demo.pid).children()
        finally:
            for _ in range(3):  # As an impatient user does.
                demo.send_signal(signal.SIGINT)
                time.sleep(0.05)
        assert demo.communicate(timeout=60)[1] == ""
    assert len(children) == 3
    assert not any(child.is_running() for child in children)
    assert not list(tmp_path.iterdir())
