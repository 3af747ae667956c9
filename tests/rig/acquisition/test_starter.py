import socket

import pytest

import cgi_rig
from cgi_drivers import DeviceError, nidaq, screens
from tests.stand_ins.screen import monitor


@pytest.fixture(autouse=True)
def _no_network(monkeypatch):
    monkeypatch.setattr(socket, "socket", None)


def test_with_nothing_found_the_file_runs_a_simulated_bench(tmp_path, monkeypatch):
    def no_display():
        raise DeviceError("There is no\ndisplay")

    monkeypatch.setattr(screens, "list_screens", no_display)
    said = cgi_rig.write_starter_rig(tmp_path / "rig.toml")
    assert "install NI-DAQmx" in said[1]
    run = cgi_rig.acquire(
        tmp_path / "run", tmp_path / "rig.toml", cgi_rig.make_patterns("walsh", 4)
    )
    assert run.valid.sum() == 16


def test_the_screen_and_card_that_are_found_are_filled_in(tmp_path, monkeypatch, screen):
    cards = {"cDAQ1 (cDAQ-9171)": [], "Dev3 (USB-6211)": ["Dev3/ai0", "Dev3/ai15"]}
    monkeypatch.setattr(nidaq, "list_cards", lambda: cards)
    cgi_rig.write_starter_rig(tmp_path / "rig.toml")
    rig = cgi_rig.load_rig(tmp_path / "rig.toml")
    assert (rig.projector.kind, rig.projector.screen) == ("pyglet", 0)
    assert (rig.detector.kind, rig.detector.channel) == ("nidaq", "Dev3/ai0")
    assert rig.detector.terminal is None
    assert "0: 320×200" in (tmp_path / "rig.toml").read_text(encoding="utf-8")


def test_on_windows_the_main_screen_is_not_taken_for_the_projector(tmp_path, monkeypatch):
    listed = [monitor(59.94, x=2560, primary=False), monitor(144, x=0)]
    monkeypatch.setattr(screens, "SYSTEM", "Windows")
    monkeypatch.setattr(screens, "list_screens", lambda: listed)
    assert "  0: 2560×1440 at (2560, 0), 59.94 Hz" in cgi_rig.write_starter_rig(tmp_path / "r.toml")
    assert cgi_rig.load_rig(tmp_path / "r.toml").projector.screen == 0
