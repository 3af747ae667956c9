"""A simulated LightCrafter 4500, set as the manual says."""

import numpy as np
import pytest

import cgi_rig
from cgi_drivers import Box
from cgi_rig.rig.devices import open_devices
from cgi_rig.rig.file import parse_rig

SCREEN_PX = (912, 1140)
SLOT_US, LEAST_DARK_US = 694, 230


def lightcrafter(mode="markers", **bench):
    return parse_rig(
        {
            "projector": {"kind": "simulated", "pixel_aspect": 2},
            "detector": {"kind": "simulated"},
            "sync": {"mode": mode},
            "simulator": {"screen_px": SCREEN_PX} | bench,
        }
    )


@pytest.mark.parametrize(
    ("shape", "box"),
    [
        ((32, 32), Box(184, 26, 544, 1088)),
        (None, Box(0, 2, 912, 1136)),  # the alignment card still fills the screen
        ((600, 600), Box(156, 0, 600, 1200)),  # the simulated screen grows to hold it
    ],
)
def test_square_patterns_take_twice_as_many_rows_as_columns(shape, box):
    with open_devices(lightcrafter(), shape) as devices:
        assert devices.projector.box == box


def test_a_calibration_aims_the_patterns_at_the_whole_object():
    left, top, width, height = place = (500, 200, 200, 400)
    rig = lightcrafter(scene="empty", object_region=place)
    rig = rig.with_calibration(cgi_rig.calibrate(rig).calibration)
    with open_devices(rig.for_patterns((16, 16)), (16, 16)) as devices:
        box = devices.projector.box
    assert box.height == 2 * box.width < 1.6 * height
    assert box.left <= left < left + width <= box.left + box.width
    assert box.top <= top < top + height <= box.top + box.height


def test_the_trigger_mode_works_with_the_least_dark_time_that_the_board_allows(tmp_path):
    rig = lightcrafter("trigger", exposure=1 - LEAST_DARK_US / SLOT_US)
    run = cgi_rig.acquire(tmp_path / "run", rig, cgi_rig.make_patterns("random", 16, 500))
    expected = np.tensordot(run.patterns[run.valid], run.truth, 2)
    assert run.valid.sum() == 500
    assert np.corrcoef(expected, run.buckets[run.valid])[0, 1] > 0.99
