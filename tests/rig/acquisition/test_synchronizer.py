"""The synchronizer alone, on traces of square frames with slips at chosen places."""

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from cgi_calibration.diagnosis import Vitals
from cgi_calibration.estimate import Estimate
from cgi_drivers import CardStream, Chunk
from cgi_rig.acquisition.report import Reason
from cgi_rig.acquisition.schedule import (
    BLACK,
    DIM,
    DIMMED,
    WHITE,
    Again,
    Block,
    Guard,
    LeadIn,
    Shown,
)
from cgi_rig.acquisition.sync.guards import Guards
from cgi_rig.acquisition.sync.markers import MarkerLocator
from cgi_rig.acquisition.sync.synchronizer import Synchronizer
from cgi_rig.acquisition.sync.trace import CardTrace
from cgi_rig.acquisition.sync.watch import Watch

RATE_HZ, SAMPLES, LAG = 6000, 100, 265
LEVELS = np.random.default_rng(0).permutation(np.linspace(0.45, 0.55, 24))
GUARDS = [Guard(stride=8), Guard(stride=8, dimmed=True), Guard(stride=1)]


def volts(slot, levels):
    if slot < 0:
        return {BLACK: 0, WHITE: 1, DIM: 0.75}.get(slot, 0.5)
    return abs(slot % 2 - levels[slot % DIMMED // 2]) * (0.75 if slot >= DIMMED else 1)


def synchronize(block, tamper=lambda lit: None, levels=LEVELS, *, order="time", clock=1.0):
    """`tamper` changes what the block really lit. In the order "blind" no flip is given."""
    lead_in, frames = LeadIn.for_markers(1, greys=False), list(block.slots)
    tamper(frames)
    lit = [*lead_in.frames[:, 0], *frames, *[BLACK] * 30]
    flips_s = np.split(
        np.arange(len(lead_in.frames) + len(block.slots)) / 60, [len(lead_in.frames)]
    )
    shown = [Shown(lead_in, flips_s[0]), Shown(block, flips_s[1])]
    light = np.concatenate([np.zeros(LAG), np.repeat([volts(s, levels) for s in lit], SAMPLES)])
    samples = np.interp(np.arange(0, len(light), 1 / clock), np.arange(len(light)), light)
    samples += 0.1 + np.random.default_rng(1).normal(0, 1e-3, len(samples))
    ends = range(240, len(samples), 240)
    events = shown + [Chunk(samples[None, end - 240 : end], end / RATE_HZ / clock) for end in ends]
    if order == "time":
        events.sort(key=lambda e: e.host_s if isinstance(e, Chunk) else e.flips_s[-1])
    if order == "blind":
        events[:2] = Shown(lead_in, None), Shown(block, None)
    synchronizer = Synchronizer(
        MarkerLocator(CardTrace(CardStream(("light",), RATE_HZ, 10.0)), 1 / 60, greys=False),
        Guards(paired=block.paired, counted=False, strict=False, trusting=False),
        Watch(Vitals(Estimate(0, 0)), 1 / 60),
        binary=True,
        period_s=1 / 60,
    )
    _, report = (report for event in events for report in synchronizer.add(event))
    return report


def block_of(guard, paired=False, count=24):
    return Block.of(range(count), [], paired, guard)


def assert_right(stored, paired=False, levels=LEVELS):
    expected = (2 * levels - 1 if paired else levels)[stored.patterns]
    assert np.allclose(stored.buckets[stored.valid], expected[stored.valid], atol=1e-3)


@pytest.mark.parametrize("guard", GUARDS)
@pytest.mark.parametrize("paired", [False, True])
def test_buckets_are_the_frames_levels_above_dark(guard, paired):
    stored = synchronize(block_of(guard, paired)).block
    assert stored.valid.mean() > 0.6 or guard == GUARDS[0]
    assert stored.valid.any()
    assert_right(stored, paired)


def test_the_order_of_arrival_changes_nothing():
    first, second = (synchronize(block_of(GUARDS[1]), order=o).block for o in ("time", "any"))
    assert np.array_equal(first.buckets, second.buckets)


@pytest.mark.parametrize("clock", [0.995, 1.0, 1.005])
@pytest.mark.parametrize("order", ["time", "blind"])
def test_the_period_comes_from_the_light_with_or_without_flips(order, clock):
    stored = synchronize(block_of(GUARDS[1]), order=order, clock=clock).block
    assert stored.valid.all()
    assert_right(stored)


@pytest.mark.parametrize("tamper", [lambda f: f.pop(16), lambda f: f.insert(16, f[16])])
def test_one_slip_costs_only_the_readings_near_it(tamper):
    report = synchronize(block_of(GUARDS[1]), tamper)
    assert report.slipping
    assert report.block.valid[[*range(8), *range(16, 24)]].all()
    assert set(report.block.reasons) <= {None, Reason.IN_DOUBT}
    assert [again.pattern for again in report.again] == list(np.flatnonzero(~report.block.valid))
    assert_right(report.block)


@given(
    st.sampled_from(GUARDS),
    st.booleans(),
    st.lists(
        st.tuples(st.sampled_from(["skip", "repeat", "drop"]), st.integers(0, 17)), max_size=3
    ),
)
def test_no_slips_leave_another_frames_reading_valid(guard, paired, slips):
    def tamper(frames):
        for kind, place in slips:
            frames[place : place + 1] = {
                "skip": [],
                "repeat": [frames[place]] * 2,
                "drop": [frames[max(place - 1, 0)]],
            }[kind]

    assert_right(synchronize(block_of(guard, paired, 14), tamper).block, paired)


def test_equal_neighbours_are_shown_again_between_check_frames():
    levels = np.array([0.5, 0.5, 0, 0, 1, 1])
    report = synchronize(block_of(Guard(stride=8, dimmed=True), count=6), levels=levels)
    assert Again(3, (BLACK,)) in report.again
    guarded = [Again(k, ({0: BLACK, 1: WHITE}.get(level),)) for k, level in enumerate(levels)]
    stored = synchronize(Block.of([], guarded, False, Guard(stride=8)), levels=levels).block
    assert stored.valid.all()
    assert_right(stored, levels=levels)
