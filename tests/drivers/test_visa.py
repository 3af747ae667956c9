"""pyvisa itself, talking to a stand-in instrument."""

import math
import time
from dataclasses import replace

import numpy as np
import pytest
import usb.core

from cgi_drivers import DeviceError, meters
from cgi_drivers.settings import VisaSettings
from cgi_drivers.visa import open_visa
from tests.stand_ins import meter as models
from tests.stand_ins.meter import KEYSIGHT, PM100, PM101, RIGOL, Model, serial_meter, serve_meter

OTHER = Model("ACME,Lumen 9,0,1", "FETCH?", "INIT")
HOME_MADE = Model(None, "r?", "gain 4", has_error_queue=False)
FILTER = "INP:PDI:FILT:LPAS:STAT"


def opened(meter, **settings):
    return open_visa(VisaSettings(**{"kind": "visa", "resource": meter.resource} | settings))


@pytest.mark.parametrize(
    ("model", "settings", "commands", "unit"),
    [
        (KEYSIGHT, {}, "*CLS;CONF:VOLT:DC 10;VOLT:DC:NPLC 10;VOLT:DC:ZERO:AUTO ONCE", "V"),
        (RIGOL, {}, "*CLS;:RUN", "V"),
        (models.DS4000E, {}, "*CLS;:RUN", "V"),
        (models.DS1000E, {}, ":RUN", "V"),
        (OTHER, {"query": "FETCH?", "setup": ["INIT"], "unit": "A"}, "*CLS;INIT", "A"),
        (HOME_MADE, {"query": "r?", "setup": ["gain 4"], "timeout_s": 1}, "gain 4", "V"),
    ],
)
def test_each_meter_is_set_up_and_read(model, settings, commands, unit, caplog):
    with serve_meter(model, np.ones_like) as meter:
        with opened(meter, **settings) as detector:
            assert set(detector.read().samples[0]) == {1}
        assert (";".join(meter.commands), detector.stream.unit) == (commands, unit)
        assert meter.hung_up.wait(10)
    assert not caplog.messages


@pytest.mark.parametrize(
    ("model", "samples"),
    [
        (PM100, 17),
        (replace(PM100, sample_s=1 / 3000), 150),
        (replace(PM100, sample_s=0), 1),
        (PM101, 50),
        (models.PM400, 50),
        (models.PM16, 50),
    ],
)
def test_a_power_meter_averages_for_50_ms_behind_its_filter_on_a_fixed_range(
    model, samples, monkeypatch, caplog
):
    """Time is made up: it passes only while the meter averages, and 2 ms for each reply."""
    waits_s = []
    monkeypatch.setattr(meters, "perf_counter", lambda: sum(waits_s) + 0.002 * len(waits_s))
    with serve_meter(model, np.ones_like) as meter:
        meter.wait = waits_s.append
        with opened(meter, wavelength_nm=532, range_w=2e-5) as detector:
            assert (set(detector.read().samples[0]), detector.stream.unit) == ({1}, "W")
    assert meter.state == {
        "SENS:CORR:WAV": "532",
        "SENS:POW:UNIT": "W",
        FILTER: "1",
        "SENS:POW:RANG:AUTO": "0",
        "SENS:POW:RANG": "2e-05",
        "SENS:AVER:COUN": str(samples),
    }
    assert not caplog.messages


def test_a_power_meter_that_chooses_its_own_range_is_warned_of(caplog):
    with serve_meter(PM101) as meter:
        with opened(meter):
            assert "set range_w" in caplog.text
        caplog.clear()
        with opened(meter, setup=["SENS:POW:RANG:AUTO 0", "SENS:AVER:COUN 7"]):
            assert (caplog.messages, meter.state["SENS:AVER:COUN"]) == ([], "7")


@pytest.mark.parametrize(
    ("model", "settings", "bandwidth_hz"),
    [
        (PM101, {}, models.LOW_PASS_HZ),
        (PM101, {"bandwidth_hz": 0.5}, 0.5),
        (KEYSIGHT, {}, 3000),
        (OTHER, {"query": "FETCH?", "unit": "mV"}, 3000),
        (OTHER, {"query": "FETCH?", "unit": "W"}, math.inf),
    ],
)
def test_only_volts_settle_as_the_photodiodes_amplifier_does(model, settings, bandwidth_hz):
    with serve_meter(model) as meter, opened(meter, gain_db=70, **settings) as detector:
        assert detector.stream.settling_s == pytest.approx(1.1 / bandwidth_hz, rel=0.01)


@pytest.mark.parametrize(
    ("model", "settings", "refused"),
    [
        (KEYSIGHT, {"setup": ["TRIG:SAUCE IMM", "VOLT:DC:NPLC 1"]}, "TRIG:SAUCE IMM"),
        (OTHER, {"query": "FETCH?", "setup": ["INNIT", "INIT"]}, "INNIT"),
        (replace(PM101, knows="SENS.*"), {"range_w": 1}, f"{FILTER} 1"),
    ],
)
def test_a_refused_command_is_named_with_the_meters_reason(model, settings, refused, caplog):
    with serve_meter(model, np.ones_like) as meter, opened(meter, **settings) as detector:
        assert set(detector.read().samples[0]) == {1}
    (warning,) = caplog.messages
    assert f'refused `{refused}` (-113,"Undefined header")' in warning


@pytest.mark.parametrize("late", [False, True])
def test_silence_about_errors_is_waited_for_once_and_shifts_no_answer(late):
    with serve_meter(replace(OTHER, has_error_queue=False), np.ones_like) as meter:
        answer = meter.answer

        def answer_errors_only_when_prodded(command, faulty):
            owed = late and command == "*IDN?" and "SYST:ERR?" in meter.commands
            return f"0\n{OTHER.identity}" if owed else answer(command, faulty)

        meter.answer = answer_errors_only_when_prodded
        with opened(meter, query="FETCH?", setup=["INIT"] * 2, timeout_s=1) as detector:
            assert set(detector.read().samples[0]) == {1}
    assert meter.commands == ["*CLS", "INIT", "SYST:ERR?", "INIT"]


def test_a_question_among_the_setup_commands_shifts_no_answer(caplog):
    with serve_meter(KEYSIGHT, np.ones_like) as meter, opened(meter, setup=["*IDN?"]) as detector:
        assert set(detector.read().samples[0]) == {1}
    assert not caplog.messages


def test_a_meter_without_a_name_needs_a_query():
    with (
        serve_meter(HOME_MADE) as meter,
        pytest.raises(DeviceError, match=r"give `query` if it has no \*IDN"),
        opened(meter, timeout_s=0.1),
    ):
        pass


def test_a_serial_meter_is_read_at_its_baud_rate():
    termios = pytest.importorskip("termios")
    with serial_meter(KEYSIGHT, np.ones_like) as meter, opened(meter, baud_rate=115200) as detector:
        assert set(detector.read().samples[0]) == {1}
        assert termios.tcgetattr(meter.port)[4] == termios.B115200


@pytest.mark.parametrize(
    ("vendor", "hinted"), [("0x1313", True), ("4883", True), ("0x2A8D", False)]
)
def test_a_thorlabs_meter_that_usb_lacks_points_to_the_driver_switcher(vendor, hinted, monkeypatch):
    monkeypatch.setattr(usb.core, "find", lambda **_: [])
    settings = VisaSettings(resource=f"USB0::{vendor}::0x8078::P0000000::INSTR")
    with pytest.raises(DeviceError, match="No device found") as caught, open_visa(settings):
        pass
    assert ("Driver Switcher" in str(caught.value)) == hinted


@pytest.mark.parametrize("reply", ["+9.90000000E+37", "-9.9E37", "99e36", "9.91E37", "INF", "nan"])
def test_an_overload_is_infinite_and_the_readings_go_on(reply):
    with (
        serve_meter(KEYSIGHT, np.ones_like, fault=lambda: reply) as meter,
        opened(meter) as detector,
    ):
        values, *times_s = detector.read().samples
        assert set(values) == {math.inf}
        assert np.isfinite(times_s).all()
        meter.fault = None
        assert set(detector.read().samples[0]) == {1}


def test_a_scopes_answer_is_taken_to_be_from_an_earlier_sweep():
    with serve_meter(RIGOL) as meter, opened(meter) as detector:
        _, starts_s, ends_s = detector.read().samples
    assert np.all(ends_s - starts_s > 0.25)


@pytest.mark.parametrize(
    ("model", "reply", "message"),
    [
        (OTHER, None, "ACME.*say how to read it"),
        (RIGOL, "measure error!", "not one number"),
        (PM100, "", "not one number"),
    ],
)
def test_a_bad_answer_is_explained_and_the_meter_released(model, reply, message):
    with serve_meter(model, fault=lambda: reply) as meter:
        with pytest.raises(DeviceError, match=message), opened(meter):
            pass
        assert meter.hung_up.wait(10)


def test_a_late_reply_is_never_taken_for_the_next_one():
    with serve_meter(KEYSIGHT) as meter, opened(meter, timeout_s=0.5) as detector:
        meter.fault = lambda: time.sleep(0.8) or "1.0"
        for _ in range(2):
            with pytest.raises(DeviceError, match=r"did not answer READ\? within 0.5 s"):
                detector.read()


def test_a_closed_port_or_a_malformed_address_is_explained():
    with serve_meter() as meter:
        pass
    for resource in (meter.resource, "not an address"):
        with pytest.raises(DeviceError, match="check `resource`"), opened(meter, resource=resource):
            pass
