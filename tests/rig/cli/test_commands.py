import io
import json
import os
import re
import signal
import subprocess
import sys
from pathlib import Path

import numpy as np
import pytest
from PIL import Image
from rich.console import Console

import cgi_rig
from cgi_rig.online.follow import Update
from cgi_rig.solvers.checks.metrics import in_units_of, psnr
from cgi_rig.view.terminal import TerminalView
from tests.cases import built_in, measure


def test_help_loads_no_heavy_library():
    code = "import sys, cgi_rig.cli; print({'numpy', 'pydantic', 'numba'} & set(sys.modules))"
    assert subprocess.check_output([sys.executable, "-c", code], text=True).strip() == "set()"


def test_demo_leaves_a_run_and_a_figure_and_keeps_earlier_ones(cli):
    Path("out").mkdir()
    Path("out/demo.cgirun").write_text("earlier")
    assert "1200/1200 readings" in cli("demo --headless --out out").stderr
    assert Path("out/demo.cgirun").read_text() == "earlier"
    run = cgi_rig.open_run("out/demo-2.cgirun")
    assert psnr(in_units_of(run.truth, cgi_rig.reconstruct(run).image), run.truth) > 22
    with Image.open("out/demo-2.png") as figure:
        assert figure.width > 1000


def test_acquire_info_and_reconstruct(cli):
    cli("acquire a.cgirun --patterns walsh --size 16x32 --count 300 --pairs --out live.npy")
    info = json.loads(cli("info a.cgirun --json").stdout)
    assert (info["valid_readings"], info["shape"], info["pairs"]) == (300, [16, 32], True)
    assert 10 < info["rig_seconds"] < 13
    assert "16×32" in cli("info a.cgirun").stdout

    for name in ("image.npy", "image.TIFF", "image.png"):
        cli(f"reconstruct a.cgirun --out {name}")
    image, truth = np.load("image.npy"), cgi_rig.open_run("a.cgirun").truth
    assert psnr(in_units_of(truth, image), truth) > 25
    assert np.allclose(np.load("live.npy"), image, atol=1e-3 * image.max())
    with Image.open("image.TIFF") as tiff, Image.open("image.png") as png:
        assert np.allclose(tiff, image)
        assert np.corrcoef(np.ravel(png), image.ravel())[0, 1] > 0.99


def test_reconstruct_reports_quality_and_outliers_and_saves_the_errors(cli):
    case = measure(built_in("letter", (32, 32)), "random", 500, 30)
    case.buckets[[7, 90]] = 0
    cgi_rig.import_run("a.cgirun", case.patterns, case.buckets)
    said = cli("reconstruct a.cgirun --out image.npy --std std.npy --figure both.png").stdout
    assert "Quality: 0.9" in said or "Quality: 1.00" in said
    assert "spikes: 2 (rows 7, 90)" in said
    assert np.mean(np.abs(np.load("image.npy") - case.truth) < 1.645 * np.load("std.npy")) > 0.8
    with Image.open("both.png") as figure:
        assert figure.width > 2 * figure.height
    assert (
        "no errors"
        in cli("reconstruct a.cgirun --solver correlation --out a.npy --std b.npy", code=1).stderr
    )


def test_readings_without_an_image_are_not_passed_off_as_one(cli):
    case = measure(built_in("letter", (32, 32)), "random", 300, 30)
    cgi_rig.import_run("a.cgirun", case.patterns, case.buckets[::-1])
    assert "carry no image" in cli("reconstruct a.cgirun --out image.png", code=1).stderr
    assert not Path("image.png").exists()
    assert "no better than chance" in cli("reconstruct a.cgirun --out image.png --force").stdout
    assert Path("image.png").exists()


def test_acquire_shows_the_users_own_patterns(cli):
    own = np.random.default_rng(0).choice([-1, 1], (40, 6, 9))
    np.save("own.npy", own)
    cli("acquire a.cgirun --patterns own.npy --solver none")
    run = cgi_rig.open_run("a.cgirun")
    shown = own[run.pattern_ids[run.valid]]
    assert np.array_equal(run.patterns[run.valid], shown)
    assert len(shown) == len(own)
    assert np.corrcoef(run.buckets[run.valid], np.tensordot(shown, run.truth, 2))[0, 1] > 0.999


def test_a_trained_dictionary_is_used(cli):
    Path("pictures").mkdir()
    for name in ("chart", "letter"):
        Image.fromarray(np.uint8(255 * built_in(name, (128, 128)))).save(f"pictures/{name}.png")
    cli("train pictures --size 48 --out masks.dict")
    cli("acquire a.cgirun --patterns random --size 32 --count 400 --solver none")
    cli("reconstruct a.cgirun --solver vmp --out shipped.npy")
    cli("reconstruct a.cgirun --dictionary masks.dict --out own.npy")
    truth = cgi_rig.open_run("a.cgirun").truth
    assert not np.allclose(np.load("own.npy"), np.load("shipped.npy"), atol=1e-6)
    assert psnr(in_units_of(truth, np.load("own.npy")), truth) > 20


@pytest.mark.parametrize(
    ("line", "message"),
    [
        ("acquire new.cgirun --rig absent.toml", "Cannot read the rig file"),
        ("acquire new.cgirun --rig old.cgirun", "not valid TOML"),
        ("acquire new.cgirun --patterns hadamard", "choose from"),
        ("acquire new.cgirun --patterns absent.npy", "no file at"),
        ("acquire new.cgirun --solver magic", "Unknown solver"),
        ("acquire new.cgirun --size big", "64 or 48x64"),
        ("acquire new.cgirun --out image.bmp", "end it in"),
        ("acquire same.npy --out same.npy", "would overwrite"),
        ("acquire new.cgirun --set detector.gain_db=35", "30, 40"),
        ("acquire new.cgirun --set detector.gain_db", "NAME=VALUE"),
        ("acquire new.cgirun --note x=1 --note x=2", "two notes"),
        ("init rig.toml", "already exists"),
        ("acquire old.cgirun", "never overwritten"),
        ("acquire rig.toml/new.cgirun", "Cannot create"),
        ("import old.cgirun old.cgirun --patterns walsh", "never overwritten"),
        ("import readings.txt new.cgirun --patterns walsh --size 2", "add --pairs"),
        ("import readings.txt new.cgirun --patterns walsh --pairs", "need 6 readings"),
        ("reconstruct old.cgirun --out image.png", "not a cgi-rig run file"),
        ("info absent.cgirun", "no run file"),
        ("train rig.toml --out new.npy", "as a picture"),
        ("demo --out . --scene unicorn", "double-slit"),
    ],
)
def test_a_mistake_gets_a_message_and_changes_no_file(cli, line, message):
    Path("old.cgirun").write_text("precious data")
    Path("readings.txt").write_text("1 2 3 4 5 6 7")
    before = {path: path.read_bytes() for path in Path().iterdir()}
    assert message in cli(line, code=1).stderr
    assert {path: path.read_bytes() for path in Path().iterdir()} == before


@pytest.mark.skipif(sys.platform == "win32", reason="Ctrl-C cannot be sent to one process")
@pytest.mark.usefixtures("cli")
def test_an_interrupted_run_keeps_its_readings():
    line = "acquire a.cgirun --patterns random --size 16 --count 20000 --solver none"
    command = [sys.executable, "-m", "cgi_rig", *line.split()]
    with subprocess.Popen(
        command, stderr=subprocess.PIPE, stdout=subprocess.PIPE, text=True
    ) as process:
        reported = int(process.stderr.readline().partition("/")[0])
        process.send_signal(signal.SIGINT)
        output, _ = process.communicate()
    assert (process.returncode, "Stopped early" in output) == (130, True)
    assert reported <= cgi_rig.open_run("a.cgirun").valid.sum() < 20000


def test_the_terminal_draws_two_pixels_a_character():
    console = Console(
        file=io.StringIO(), force_terminal=True, color_system="truecolor", width=80, height=30
    )
    view = TerminalView(console)
    view.show_update(Update(10, np.array([[0.0, 1.0], [1.0, 0.0]])))
    console.print(view)
    assert "\x1b[38;2;0;0;0;48;2;255;255;255m▀" in console.file.getvalue()


def test_a_double_slit_forms_online_under_gibbs(cli):
    rig = Path("rig.toml")
    rig.write_text(rig.read_text().replace("letter", "double-slit") + "flicker = 0.001\n")
    result = cli("acquire s.cgirun --patterns random --count 700 --solver gibbs --out s.npy")
    truth = cgi_rig.open_run("s.cgirun").truth
    assert np.corrcoef(np.load("s.npy").ravel(), truth.ravel())[0, 1] > 0.95
    assert "R-hat" in result.output


def test_calibrate_and_doctor_print_json_alone(cli):
    found = json.loads(cli("calibrate --json").stdout)
    assert found["lag_ms"] == pytest.approx(35, abs=0.2)
    assert Path("rig.calibration.png").stat().st_size > 10_000
    assert json.loads(cli("doctor --json").stdout)["findings"] == []
    Path("rig.toml").write_text(Path("rig.toml").read_text() + "hum_v = 0.2\n")
    (finding,) = json.loads(cli("doctor --json", code=1).stdout)["findings"]
    assert finding["code"] == "hum"
    assert "0.2 V" in finding["message"]
    assert "headroom" in cli("align --seconds 0").stdout


def test_a_script_changes_settings_and_leaves_notes(cli):
    cli("calibrate")
    line = "acquire a.cgirun --size 4 --solver none --set detector.gain_db=40"
    line += " --set simulator.scene=chart"
    assert "gain_db = 30, but the rig now has 40" in cli(line, code=1).stderr
    cli(f"{line} --no-calibration --note x_mm=012.50 --note 'sample=a=b [1]'")
    run = cgi_rig.open_run("a.cgirun")
    assert (
        run.settings["rig"]["detector"]["gain_db"],
        run.settings["rig"]["simulator"]["scene"],
    ) == (40, "chart")
    assert json.loads(cli("info a.cgirun --json").stdout)["notes"] == {
        "x_mm": "012.50",
        "sample": "a=b [1]",
    }
    assert "sample = a=b [1]" in cli("info a.cgirun").stdout
    assert "hum" in cli("doctor --set simulator.hum_v=0.3", code=1).stdout


@pytest.mark.parametrize("encoding", ["cp1252", "cp1251", "cp437"])
def test_output_survives_the_code_pages_of_windows(cli, encoding):
    cli("acquire a.cgirun --size 8 --solver none --note sample=翅")
    for line in ("info a.cgirun", "reconstruct a.cgirun --out a.npy --std b.npy"):
        command = [sys.executable, "-m", "cgi_rig", *line.split()]
        said = subprocess.check_output(command, env=os.environ | {"PYTHONIOENCODING": encoding})
        assert re.search("8[×x]8", said.decode(encoding))
