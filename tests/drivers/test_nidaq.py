"""nidaqmx itself, talking to a stand-in for NI's device server."""

import pytest
from nidaqmx.constants import AcquisitionType, TerminalConfiguration

from cgi_drivers import DeviceError
from cgi_drivers.nidaq import open_nidaq
from cgi_drivers.settings import NidaqSettings
from cgi_rig.errors import InputError
from cgi_rig.rig.calibration import Calibration
from cgi_rig.rig.file import parse_rig
from tests.stand_ins.card import DIFFERENTIAL, NRSE, PSEUDODIFFERENTIAL, RSE, serve_card

USB_6366 = {"terminals": [DIFFERENTIAL] * 8, "simultaneous": True, "top_rate_hz": 2e6}


def opened(card, sync=False, **settings):
    settings = {"kind": "nidaq", "channel": "Dev1/ai0", "grpc": card and card.address} | settings
    return open_nidaq(NidaqSettings(**settings), sync=sync, triggered=sync)


def test_the_task_is_continuous_and_bipolar_with_the_sync_line_last():
    wiring = {
        "sync_channel": "Dev1/ai1",
        "reference_channel": "Dev1/ai2",
        "terminal": "differential",
    }
    with serve_card() as card, opened(card, sync=True, **wiring) as detector:
        assert detector.stream.channels == ("light", "reference", "sync")
        assert list(detector.read().samples[:, 0]) == [0, 2, 1]
    assert {(c.min_val, c.max_val, c.terminal_config_raw) for c in card.channels} == {
        (-10, 10, TerminalConfiguration.DIFF.value)
    }
    assert card.timing.sample_mode_raw == AcquisitionType.CONTINUOUS.value
    assert card.timing.rate == pytest.approx(250_000 / 3)
    assert card.buffer >= 5 * card.timing.rate
    assert not card.reserved


@pytest.mark.parametrize(
    ("terminals", "chosen"),
    [
        ([RSE | NRSE | DIFFERENTIAL] * 8, TerminalConfiguration.RSE),
        ([DIFFERENTIAL] * 8, TerminalConfiguration.DIFF),
        ([PSEUDODIFFERENTIAL] * 8, TerminalConfiguration.PSEUDO_DIFF),
        ([NRSE | DIFFERENTIAL] + [NRSE] * 7, TerminalConfiguration.NRSE),
    ],
)
def test_the_default_terminal_is_one_that_every_input_has(terminals, chosen):
    with serve_card(terminals=terminals) as card, opened(card, reference_channel="Dev1/ai5"):
        assert [channel.terminal_config_raw for channel in card.channels] == [chosen.value] * 2


@pytest.mark.parametrize(
    ("model", "settings", "message"),
    [
        (USB_6366, {"terminal": "RSE"}, r'"rse" is not offered.*\(Dev1/ai0 has differential\)'),
        ({}, {"terminal": "differential", "reference_channel": "Dev1/ai5"}, "ai5 has rse, nrse"),
    ],
)
def test_a_terminal_that_an_input_lacks_is_refused_with_those_it_has(model, settings, message):
    with serve_card(**model) as card:
        with pytest.raises(DeviceError, match=message), opened(card, **settings):
            pass
        assert not card.reserved


def test_a_simultaneous_card_gives_each_channel_its_full_rate():
    wiring = {"sync_channel": "Dev1/ai1", "reference_channel": "Dev1/ai2", "rate_hz": 2e6}
    with serve_card(**USB_6366) as card, opened(card, sync=True, **wiring) as detector:
        assert detector.stream.rate_hz == 2e6


def test_a_card_that_tells_nothing_of_itself_is_given_the_usual_settings():
    silent = dict.fromkeys(["GetPhysicalChanAttributeInt32", "samp_clk_max_rate"], -200197)
    with serve_card(faults=silent) as card, opened(card) as detector:
        assert card.channels[0].terminal_config_raw == TerminalConfiguration.RSE.value
        assert detector.stream.rate_hz == 50_000


@pytest.mark.parametrize(
    ("then", "now", "accepted"),
    [
        ("rse", None, True),
        (None, "rse", True),
        ("differential", None, False),
        (None, "differential", False),
        ("rse", "differential", False),
    ],
)
def test_a_calibration_for_rse_serves_a_rig_that_names_no_terminal(then, now, accepted):
    detector = {"kind": "nidaq", "channel": "Dev1/ai0", "terminal": now}
    rig = parse_rig({"projector": {"kind": "pyglet"}, "detector": detector})
    settings = rig.calibrated_settings() | {"detector.terminal": then}
    calibration = Calibration(
        created="", rig_seconds=1, settings=settings, values={}, uncertainty={}, field=(0, 0, 9, 9)
    )
    if accepted:
        assert rig.with_calibration(calibration).calibration
    else:
        with pytest.raises(InputError, match=r"made with detector\.terminal"):
            rig.with_calibration(calibration)


def test_rate_and_range_are_read_back_and_the_gain_sets_the_rest():
    with serve_card() as card, opened(card, rate_hz=48_000, range_v=3, gain_db=70) as detector:
        stream = detector.stream
    assert (stream.rate_hz, stream.limit) == (20e6 / 416, 5)
    assert (stream.volts_per_ampere, stream.settling_s) == (4.75e6, pytest.approx(366e-6, rel=0.01))


@pytest.mark.parametrize(
    ("faults", "settings", "message"),
    [
        ({"StartTask": -50103}, {}, "reserved by another program"),
        ({}, {"channel": "Dev9/ai0"}, "Dev9/ai0 does not exist"),
        ({}, {"channel": "Dev1/ai0:3"}, "not one channel"),
        ({"ReadAnalogF64": -200279}, {}, "lost samples: lower rate_hz"),
        ({"ReadAnalogF64": -200284}, {}, "no samples in time"),
        ({"ReadAnalogF64": -88709, "StopTask": -88705}, {}, "unplugged.*-88709"),
        ({"ReadAnalogF64": -1234}, {}, "self-test.*-1234"),
    ],
)
def test_a_failing_card_is_explained_and_released(faults, settings, message):
    with serve_card(faults=faults) as card:
        with pytest.raises(DeviceError, match=message), opened(card, **settings) as detector:
            detector.read()
        assert not card.reserved


def test_a_server_that_has_gone_is_named():
    with serve_card() as card, opened(card) as detector:
        card.server.stop(0).wait()
        with pytest.raises(DeviceError, match=f"{card.address} does not answer"):
            detector.read()


def test_without_nis_driver_it_says_what_to_install():
    with pytest.raises(DeviceError, match="install NI-DAQmx"), opened(None):
        pass
