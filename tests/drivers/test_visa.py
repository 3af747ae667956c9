"""pyvisa itself, talking to a stand-in instrument."""

import time

import numpy as np
import pytest

from cgi_drivers import DeviceError
from cgi_drivers.settings import VisaSettings
from cgi_drivers.visa import open_visa
from tests.stand_ins.meter import KEYSIGHT, PM100, RIGOL, serve_meter

OTHER = "ACME,Lumen 9,0,1", "FETCH?"


def opened(meter, **settings):
    return open_visa(VisaSettings(**{"kind": "visa", "resource": meter.resource} | settings))


@pytest.mark.parametrize(
    ("model", "settings", "commands", "unit"),
    [
        (PM100, {"wavelength_nm": 532}, ["SENS:CORR:WAV 532", "SENS:POW:UNIT W"], "W"),
        (KEYSIGHT, {}, ["CONF:VOLT:DC 10", "VOLT:DC:NPLC 10", "VOLT:DC:ZERO:AUTO ONCE"], "V"),
        (RIGOL, {}, [":RUN"], "V"),
        (OTHER, {"query": "FETCH?", "setup": ["INIT"], "unit": "A"}, ["INIT"], "A"),
    ],
)
def test_each_meter_is_set_up_and_read(model, settings, commands, unit):
    with serve_meter(model, np.ones_like) as meter:
        with opened(meter, **settings) as detector:
            assert set(detector.read().samples[0]) == {1}
        assert (meter.commands, detector.stream.unit) == (commands, unit)
        assert meter.hung_up.wait(10)


def test_a_scopes_answer_is_taken_to_be_from_an_earlier_sweep():
    with serve_meter(RIGOL) as meter, opened(meter) as detector:
        _, starts_s, ends_s = detector.read().samples
    assert np.all(ends_s - starts_s > 0.25)


@pytest.mark.parametrize(
    ("model", "reply", "message"),
    [
        (OTHER, None, "ACME.*say how to read it"),
        (KEYSIGHT, "+9.90000000E+37", "overload: raise its range"),
        (PM100, "nan", "overload"),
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
    with serve_meter() as meter, opened(meter, timeout_s=0.5) as detector:
        meter.fault = lambda: time.sleep(0.8) or "1.0"
        for _ in range(2):
            with pytest.raises(DeviceError, match=r"did not answer MEAS:POW\? within 0.5 s"):
                detector.read()


def test_a_closed_port_or_a_malformed_address_is_explained():
    with serve_meter() as meter:
        pass
    for resource in (meter.resource, "not an address"):
        with pytest.raises(DeviceError, match="check `resource`"), opened(meter, resource=resource):
            pass
