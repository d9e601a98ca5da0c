import json
import os
import re
import signal
import subprocess
import sys
from datetime import timedelta
from urllib.request import urlopen

import pytest

from edge.config import MqttConfig
from edge.errors import ConfigError
from edge.mqtt.connection import BrokerError, Connection
from edge.mqtt.messages import Result, utc_now
from edge.mqtt.queries import Query, pack
from host_tools.bench.address import parse_broker
from host_tools.bench.link import BenchError, Link
from host_tools.viewer.server import serve
from host_tools.viewer.watch import Watch
from tests.support.broker import free_port
from tests.support.daemon import Daemon
from tests.support.lab_broker import LabBroker
from tests.support.programs import BIN, ROOT, palpa, wait_for
from tests.support.scripted_bench import ScriptedBench, make_result, steps

# Tests that run in the background inherit an ignored SIGINT.
AS_IN_A_TERMINAL = {
    "start_new_session": True,
    "preexec_fn": lambda: signal.signal(signal.SIGINT, signal.SIG_DFL),
}


@pytest.fixture
def bench(tmp_path, mosquitto, monkeypatch):
    monkeypatch.setenv("PALPA_BROKER", mosquitto.url)
    with ScriptedBench(tmp_path / "state", mosquitto.port) as online:
        yield online


def started(*command, **options):
    pipes = dict.fromkeys(("stdin", "stdout", "stderr"), subprocess.PIPE)
    return subprocess.Popen(command, text=True, **pipes, **options)


def read_until(stream, text):
    return next(line for line in stream if text in line)


def test_watch_prints_each_result_once_as_json(bench):
    with started(BIN / "palpa", "watch", "--json", "--count", "2") as watch:
        read_until(watch.stderr, "bench-1 is online")
        first = bench.press()
        bench.publish("result", first.encode())
        bench.publish("result", b"not JSON")
        second = bench.press("retake")
        printed = watch.stdout.read().splitlines()
    assert [Result.decode(line) for line in printed] == [first, second]
    assert watch.returncode == 0


def test_watch_fetches_what_it_missed_in_order(bench):
    watch = Watch(bench.config.mqtt, None)
    with watch.link:
        events = iter(watch)
        next(event for event in events if event == "bench-1 is online.")
        publish, bench.publish = bench.publish, lambda *_, **__: None
        missed = [bench.press(), bench.press()]
        bench.publish = publish
        last = bench.press()
        results = (event for event in events if isinstance(event, Result))
        assert [next(results) for _ in range(3)] == [*missed, last]


def test_send_prints_the_reply_and_fails_with_the_bench(bench):
    assert json.loads(palpa("send", "jog", "mm=-0.5", "--json").stdout)["ok"]
    assert bench.commands[0].arguments == {"mm": -0.5}
    bench.show(state="fault")
    assert "A fault is latched" in palpa("send", "press", status=1).stderr
    palpa("send", "jog", "0.5", status=2)


@pytest.mark.parametrize(
    ("typed", "sent"),
    [(".5", 0.5), ("+0.5", 0.5), ("null", None), ("NaN", "NaN"), ("1e999", "1e999")],
)
def test_send_takes_numbers_as_typed_and_forgets_only_on_null(bench, typed, sent):
    palpa("send", "teach", f"mm={typed}")
    assert bench.commands[0].arguments == {"mm": sent}


def test_a_press_is_named_as_the_terminal_shows_it(bench):
    result = bench.press()
    assert "Press 1: voided" in palpa("void", "#1", "--reason", "dust").stdout
    assert "restored" in palpa("void", result.press_id, "--undo", "--reason", "clean").stdout
    assert "Give its number" in palpa("retake", "last", status=2).stderr


def test_watch_tells_once_that_a_plan_is_done(bench):
    bench.do("plan", name="day", steps=steps("A"))
    bench.press()
    watch = Watch(bench.config.mqtt, None)
    with watch.link:
        events = iter(watch)
        next(event for event in events if "Nothing is left" in str(event))
        results = [bench.press(), bench.press()]
        assert [next(events), next(events)] == results


def test_ctrl_c_ends_a_shells_loop_of_presses(bench):
    loop = f"for _ in 1 2; do {BIN / 'palpa'} send press --wait; done; echo went on"
    with started("bash", "-c", loop, **AS_IN_A_TERMINAL) as shell:
        wait_for(lambda: bench.commands)
        os.killpg(shell.pid, signal.SIGINT)
        try:
            printed, said = shell.communicate(timeout=30)
        except subprocess.TimeoutExpired:
            os.killpg(shell.pid, signal.SIGKILL)
            raise
    assert (printed, len(bench.commands)) == ("", 1)
    assert said == "A press that has begun goes on. To halt it: palpa send stop\n"


@pytest.mark.parametrize(("options", "status"), [([], 0), (["--count", "1"], -signal.SIGINT)])
def test_an_interrupted_watch_fails_only_if_results_were_due(bench, options, status):
    with started(BIN / "palpa", "watch", *options, **AS_IN_A_TERMINAL) as watch:
        read_until(watch.stderr, "bench-1 is online")
        watch.send_signal(signal.SIGINT)
        assert watch.stderr.read() == ""
    assert watch.returncode == status


def test_with_two_benches_only_stop_needs_no_name(bench, mosquitto, tmp_path):
    with ScriptedBench(tmp_path / "other", mosquitto.port, "bench-2") as other:
        assert "bench-1, bench-2. Choose with --bench" in palpa("send", "press", status=1).stderr
        palpa("send", "STOP")
        assert [command.action for command in bench.commands + other.commands] == ["stop"] * 2


def test_a_newer_bench_is_named_can_be_stopped_and_is_not_passed_over(bench, mosquitto, tmp_path):
    publish = bench.publish
    bench.publish = lambda kind, payload, **options: publish(
        kind, payload.replace(b'"schema":1', b'"schema":2'), **options
    )
    bench.status_changed()
    with ScriptedBench(tmp_path / "other", mosquitto.port, "bench-2"):
        assert "upgrade" in palpa("send", "press", "--bench", "bench-1", status=1).stderr
        with Link(bench.config.mqtt) as link:
            wait_for(lambda: link.find_benches() == ["bench-1", "bench-2"])
            assert link.stop_all()["bench-1"].ok
    assert [command.action for command in bench.commands] == ["stop"]


def test_a_command_expires_by_the_benchs_clock_and_is_never_kept(bench, mosquitto):
    clock = utc_now() - timedelta(days=3)
    bench.show(time=clock)
    with Link(bench.config.mqtt, "bench-1") as link:
        link.find_bench()
        wait_for(lambda: link.status("bench-1").time == clock)
        link.obey("bench-1", "reset")
        assert clock < bench.commands[0].expires < clock + timedelta(minutes=1)
        mosquitto.stop()
        wait_for(lambda: link.connection.problem)
        with pytest.raises(BenchError, match="broker"):
            link.command("bench-1", "press")
        mosquitto.start()
        wait_for(lambda: link.connection.connected and bench.connection.connected)
        link.obey("bench-1", "stop")
        bench.show(state="offline")
        assert "offline" in palpa("send", "press", status=1).stderr
    assert [command.action for command in bench.commands] == ["reset", "stop"]


def test_a_bench_that_dies_during_a_deployment_ends_the_wait(bench, monkeypatch):
    monkeypatch.setattr("host_tools.bench.link._SLOW_REPLY_S", 3600)
    bench._obey = lambda _: bench.show(state="offline")
    with Link(bench.config.mqtt) as link, pytest.raises(BenchError, match=r"may not have|offline"):
        link.obey(link.find_bench(), "deploy", sha256="0" * 64)


def test_collect_guides_presses_in_the_terminal(bench, tmp_path):
    (tmp_path / "day.csv").write_text("label,group,angle\nA,A1,0\nG,G1,45\n")
    with started(BIN / "palpa", "collect", tmp_path / "day.csv") as guide:
        assert "Asteroid (Kudo II), group A1, angle 0°" in read_until(guide.stdout, "step 1")
        bench.press("retake")
        assert "blurred" in read_until(guide.stdout, "Press again")
        assert "0 of 2 done" in read_until(guide.stdout, "Next is step 1")
        guide.communicate("s\n\nq\n")
    assert sorted(command.action for command in bench.commands) == ["plan", "press", "skip"]
    assert guide.returncode == 0


def test_an_absent_broker_gets_one_message():
    done = palpa("watch", "--broker", f"mqtt://127.0.0.1:{free_port()}", status=1)
    assert "Cannot reach the broker" in done.stderr


@pytest.mark.parametrize("url", ["http://pi", "mqtt://pi:x", "mqtt://me:secret@pi", "mqtt://"])
def test_a_bad_address_is_refused_without_showing_a_password(url):
    with pytest.raises(ConfigError, match="--broker") as refusal:
        parse_broker(url)
    assert "secret" not in str(refusal.value)


def test_tls_has_its_own_default_port():
    assert parse_broker("mqtts://pi") == MqttConfig(host="pi", port=8883, tls=True)


def test_a_read_only_account_sees_the_history_and_changes_nothing(tmp_path):
    with LabBroker(tmp_path / "broker") as broker:
        device = {"credentials": broker.login("device").credentials}
        bench = Daemon(tmp_path, broker, mqtt=device)
        # The device's account cannot read results or status, and the helper waits for those.
        bench.client = Connection(
            broker.login("viewer"), subscriptions=["palpa/+/status"], on_message=bench._hear
        )
        (wrong := tmp_path / "wrong.toml").write_text('username = "viewer"\npassword = "typo"')
        mistaken = Link(broker.login("viewer").model_copy(update={"credentials": wrong}))
        with pytest.raises(BrokerError, match=r"refused the login.*credentials file"), mistaken:
            pass
        with bench, Link(broker.login("operator")) as operator:
            operator.obey(operator.find_bench(), "press")
            press_id = wait_for(lambda: list(operator.history("bench-1")))[0].result.press_id
            with serve(broker.login("viewer"), "bench-1") as url:
                history = f"{url}api/history.csv?bench=bench-1"
                wait_for(lambda: press_id in urlopen(history).read().decode())
            with Link(broker.login("viewer")) as link:
                name = link.find_bench()
                for refused in (
                    lambda: link.command(name, "press"),
                    lambda: link.ask(name, "upload", b"model", name="0" * 64),
                ):
                    with pytest.raises(BrokerError, match="Not authorized"):
                        refused()
                misplaced = Query(id="1", asker="0" * 8, action="upload", name="0" * 64)
                link.connection.deliver(f"palpa/{name}/query", pack(misplaced, b"model"))
                assert len(list(link.history(name))) == 1
            assert not (bench.state_dir / "models").exists()


def test_the_tutorials_subscriber_prints_results(bench, mosquitto):
    tutorial = (ROOT / "docs" / "tutorial.md").read_text()
    (program,) = re.findall(r"```python\n(.*?)```", tutorial, re.DOTALL)
    assert len(program.splitlines()) <= 10
    bench.publish("result", make_result(7).encode(), retain=True)
    with started(sys.executable, "-uc", program.replace("1883", str(mosquitto.port))) as listener:
        line = listener.stdout.readline()
        listener.terminate()
    assert line == "7 confident G 0.97\n"
