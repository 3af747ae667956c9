"""The synchronizer alone, on traces of square frames with slips at chosen places."""

import numpy as np
import pytest

from cgi_calibration.diagnosis import Vitals
from cgi_calibration.estimate import Estimate
from cgi_drivers import CardStream, Chunk
from cgi_rig.acquisition.schedule import BLACK, WHITE, Block, LeadIn, Shown
from cgi_rig.acquisition.sync.judge import Judge
from cgi_rig.acquisition.sync.markers import MarkerLocator
from cgi_rig.acquisition.sync.synchronizer import Synchronizer
from cgi_rig.acquisition.sync.trace import CardTrace
from cgi_rig.acquisition.sync.watch import Watch

RATE_HZ, SAMPLES, LAG = 12_000, 200, 530
LEVELS = np.random.default_rng(0).permutation(np.linspace(0.3, 0.69, 24))
REST = [BLACK] * 30


def volts(frame):
    if frame < 0:
        return float(frame == WHITE)
    return abs(frame % 2 - LEVELS[frame // 2])


def synchronize(blocks, tamper=lambda lit: None, interleave=True):
    """`tamper` changes what the first block really lit."""
    lit, shown = [], []
    for section in [LeadIn.for_markers(greys=False), *blocks]:
        shown.append(Shown(section, (len(lit) + np.arange(len(section.frames))) / 60))
        frames = list(section.frames[:, 0])
        if section is blocks[0]:
            tamper(frames)
        lit += (frames + REST)[: len(section.frames) + 25]
    samples = np.concatenate([np.zeros(LAG), np.repeat([volts(f) for f in lit], SAMPLES)])
    samples += 0.1 + np.random.default_rng(1).normal(0, 1e-3, len(samples))
    ends = range(480, len(samples), 480)
    chunks = [Chunk(samples[None, end - 480 : end], end / RATE_HZ) for end in ends]
    events = shown + chunks
    if interleave:
        events.sort(key=lambda e: e.host_s if isinstance(e, Chunk) else e.flips_s[-1])
    judge = Judge(binary=True, allowance=100, strict=False, counted=False)
    synchronizer = Synchronizer(
        MarkerLocator(CardTrace(CardStream(("light",), RATE_HZ, 10.0))),
        judge,
        Watch(Vitals(Estimate(0, 0)), 1 / 60),
    )
    reports = [report for event in events for report in synchronizer.add(event)]
    return reports[1:], [b for report in reports for b in report.settled] + synchronizer.finish()


def block(paired=False, stride=100):
    return Block(tuple(range(24)), paired, stride)


def slip(skipped, repeated):
    def tamper(frames):
        frames.insert(repeated, frames[repeated])
        del frames[skipped + (skipped > repeated)]

    return tamper


@pytest.mark.parametrize("paired", [False, True])
def test_buckets_are_the_frames_levels_above_dark(paired):
    _, (stored,) = synchronize([block(paired, stride=8)])
    assert stored.valid.all()
    assert np.allclose(stored.buckets, 2 * LEVELS - 1 if paired else LEVELS, atol=3e-3)


def test_the_order_of_arrival_changes_nothing():
    (first,), (second,) = (synchronize([block()], interleave=i)[1] for i in (True, False))
    assert np.array_equal(first.buckets, second.buckets)


@pytest.mark.parametrize("tamper", [lambda f: f.pop(12), lambda f: f.insert(12, f[12])])
def test_one_unseen_slip_makes_the_length_wrong(tamper):
    (report,), (stored,) = synchronize([block()], tamper)
    assert set(stored.reasons) == {"wrong length"}
    assert report.again == tuple(range(24))
    assert report.slipping


def test_slips_that_cancel_move_a_check_frame_between_them():
    _, (stored,) = synchronize([block(stride=8)], slip(7, 18))
    assert set(stored.reasons) == {"check frame out of place"}


@pytest.mark.parametrize(("skipped", "repeated"), [(8, 15), (15, 8), (10, 11), (27, 4)])
def test_slips_that_cancel_are_exposed_by_rechecking_the_equal_neighbours(skipped, repeated):
    (report,), (unconfirmed,) = synchronize([block()], slip(skipped, repeated))
    assert len(report.recheck) == 2
    assert not report.settled
    assert not unconfirmed.valid.any()

    again = Block(report.recheck, False, 1, rechecks=2)
    _, (stored, _) = synchronize([block(), again], slip(skipped, repeated))
    assert set(stored.reasons) == {"contradicted when shown again"}


def test_neighbours_that_really_are_equal_are_confirmed(monkeypatch):
    monkeypatch.setitem(globals(), "LEVELS", np.where(np.arange(24) == 6, LEVELS[5], LEVELS))
    reports, (stored, _) = synchronize([block(), Block((5, 6), False, 100, rechecks=2)])
    assert reports[0].recheck == (5, 6)
    assert stored.valid.all()


@pytest.mark.parametrize("paired", [False, True])
def test_in_a_strict_block_no_two_slips_leave_a_wrong_reading_valid(paired):
    strict = Block(tuple(range(3)), paired, 1)
    expected = 2 * LEVELS[:3] - 1 if paired else LEVELS[:3]
    places = range(3, len(strict.frames) - 3)
    for skipped, repeated in ((a, b) for a in places for b in places if a != b):
        _, (stored,) = synchronize([strict], slip(skipped, repeated))
        assert np.allclose(stored.buckets[stored.valid], expected[stored.valid], atol=5e-3)
