import threading

import numpy as np
import pytest

import cgi_rig
from cgi_rig import make_patterns, simulated_rig
from cgi_rig.errors import CgiRigError, InputError
from cgi_rig.store import writer
from tests.killing import kill_until_finished
from tests.pairing import worst_error

RNG = np.random.default_rng(0)
STACKS = {
    "repeated basis": make_patterns("walsh", 8, 700),
    "own bits": cgi_rig.as_patterns(RNG.random((800, 8, 8)) > 0.5).select(slice(None, 100, -1)),
    "own greys": cgi_rig.as_patterns(RNG.integers(0, 256, (600, 8, 8), dtype=np.uint8)),
    "speckle": make_patterns("speckle", 8, 600, seed=3),
    "adaptive": make_patterns("adaptive", 24, 400),
}


def stopped_early(path, rig, patterns, **options):
    stop = threading.Event()
    run = cgi_rig.acquire(
        path, rig, patterns, on_progress=lambda _: stop.set(), stop=stop, **options
    )
    assert not run.finished
    return run


@pytest.mark.parametrize("name", STACKS)
def test_a_run_goes_on_under_another_lamp_and_lag(name, tmp_path):
    first = stopped_early(tmp_path / "run", simulated_rig(flicker=0.0), STACKS[name])
    run = cgi_rig.resume(first.path, simulated_rig(flicker=0.0, light_v=2.0, lag_ms=80.0))
    assert 0 < len(first) < run.valid.sum() == len(STACKS[name])
    assert np.array_equal(run.buckets[: len(first)], first.buckets)
    assert np.all(np.diff(run.times_s) > 0)
    # Each reading by itself, and against how far patterns differ: a wrong one must stand out.
    expected, buckets = np.tensordot(run.patterns[run.valid], run.truth, 2), run.buckets[run.valid]
    missed = buckets * (expected @ expected) / (expected @ buckets) - expected
    assert np.abs(missed).max() < 0.1 * expected.std()
    if name != "adaptive":
        assert np.allclose(run.patterns[run.valid].sum(0), np.sum(STACKS[name], 0), atol=1e-2)
    assert len(cgi_rig.resume(run.path)) == len(run)
    assert list(tmp_path.iterdir()) == [run.path]


@pytest.mark.parametrize("seed", [0, 1, 3])
def test_kills_at_random_moments_lose_nothing(seed, tmp_path):
    outcome = kill_until_finished(tmp_path / "run", seed, longest_s=0.25)
    assert outcome.kills > 0
    assert outcome.lost == 0
    assert outcome.worst_error < 8


def test_a_full_disk_is_named_and_costs_no_stored_reading(tmp_path, monkeypatch):
    connect, reported = writer._connect, []

    def on_a_small_disk(path):
        (db := connect(path)).execute("PRAGMA max_page_count = 220")
        return db

    rig, patterns = simulated_rig(flicker=0.0), make_patterns("random", 16, 900)
    with monkeypatch.context() as patch:
        patch.setattr(writer, "_connect", on_a_small_disk)
        with pytest.raises(CgiRigError, match=r"(?s)disk is full.*has room.*resume"):
            cgi_rig.acquire(tmp_path / "run", rig, patterns, on_progress=reported.append)
    assert 0 < reported[-1].valid <= cgi_rig.open_run(tmp_path / "run").valid.sum() < 900
    run = cgi_rig.resume(tmp_path / "run")
    assert run.valid.sum() == 900
    assert worst_error(run) < 8


def test_a_second_writer_is_refused(tmp_path):
    refusals = []

    def intrude(_):
        if not refusals:
            with pytest.raises(InputError, match="Another process is recording") as refusal:
                cgi_rig.resume(tmp_path / "run")
            refusals.append(refusal)

    run = cgi_rig.acquire(
        tmp_path / "run", simulated_rig(), STACKS["own bits"], on_progress=intrude
    )
    assert refusals
    assert run.finished


def test_another_scene_or_card_is_refused(tmp_path):
    run = stopped_early(tmp_path / "run", simulated_rig(), STACKS["own bits"])
    with pytest.raises(InputError, match="not the one"):
        cgi_rig.resume(run.path, simulated_rig(scene="letter"))
    slower = simulated_rig().with_settings({"detector.rate_hz": 2e4})
    with pytest.raises(InputError, match="rate_hz"):
        cgi_rig.resume(run.path, slower)
    assert len(cgi_rig.open_run(run.path)) == len(run)


@pytest.mark.parametrize(
    ("mode", "count", "settings"),
    [
        ("markers", 300, {"drop_rate": 0.005}),
        ("trigger", 5000, {}),
        ("markers", 90, {"vsync": False}),
    ],
)
def test_the_trace_gives_the_same_buckets_again(mode, count, settings, tmp_path):
    rig = simulated_rig(mode, repeat_rate=0.005, spike_rate=0.005, **settings)
    stopped_early(tmp_path / "run", rig, make_patterns("random", 8, count, pairs=True))
    run = cgi_rig.resume(tmp_path / "run")
    again = cgi_rig.rederive(run, tmp_path / "again")
    assert again.reasons == run.reasons
    assert again.buckets == pytest.approx(run.buckets, abs=1e-9)
    assert again.times_s == pytest.approx(run.times_s)
    assert np.array_equal(again.patterns, run.patterns)
    if mode == "trigger":
        slower = cgi_rig.rederive(run, tmp_path / "slower", settling_us=300)
        assert 1e-6 < np.median(np.abs(slower.buckets[:100] - run.buckets[:100])) < 1e-2
