import numpy as np
import pytest

import cgi_rig
from tests.benches import FAULTS, bench, faulty, healthy
from tests.cases import built_in, measure


def codes(diagnosis):
    return [finding.code for finding in diagnosis.findings]


@pytest.mark.parametrize(("code", "settings"), [(c, s) for c in FAULTS for s in FAULTS[c]])
def test_each_fault_is_named_first_within_twenty_seconds(code, settings):
    found = cgi_rig.doctor(faulty(code, settings, seed=1))
    assert codes(found)[0] == code
    assert found.rig_seconds < (27 if settings.get("flicker", 0) > 0.05 else 20)


@pytest.mark.parametrize("rig", [bench(), bench("patch"), bench("trigger"), bench(**healthy(2))])
def test_a_healthy_rig_has_no_finding(rig):
    assert codes(cgi_rig.doctor(rig)) == []


def test_clipping_is_not_taken_for_what_it_causes():
    found = cgi_rig.doctor(bench(light_v=15.0, flicker=0.02, drift=0.2))
    assert (codes(found), found.gain_db) == (["clipping"], 20)
    assert "from 30 to 20 dB" in found.findings[0].message


def test_the_highest_gain_is_too_slow_for_bit_planes():
    found = cgi_rig.doctor(bench("trigger", gain_db=70))
    assert (codes(found), found.gain_db) == (["slow_detector"], 60)


def test_the_expected_snr_is_that_of_a_run(tmp_path):
    rig = bench(scene="empty", light_v=0.5, noise_v=0.01)
    run = cgi_rig.acquire(tmp_path / "run", rig, cgi_rig.make_patterns("random", 32, 500))
    clean = run.patterns[run.valid].sum(axis=(1, 2))
    clean *= run.buckets[run.valid].mean() / clean.mean()
    snr_db = 20 * np.log10(clean.std() / np.std(run.buckets[run.valid] - clean))
    found = cgi_rig.doctor(rig, size=32)
    assert found.snr_db == pytest.approx(snr_db, abs=1.5)
    assert found.gain_db == 50


@pytest.mark.parametrize(
    ("code", "settings"),
    [
        (None, {}),
        ("weak_signal", {"light_v": 0.1, "hum_v": 0.0}),
        ("hum", {"hum_v": 0.1}),
        ("flicker", {"flicker": 0.02}),
        ("drift", {"drift": 0.2}),
        ("slow_detector", {"bandwidth_hz": 100.0}),
        ("dimming", {"dimming": 0.1}),
        ("nonlinear_detector", {"compression": 0.2}),
        ("frame_slips", {"repeat_rate": 0.02}),
        ("frame_slips", {"drop_rate": 0.01}),
    ],
)
def test_a_run_reports_faults_as_it_goes_and_afterwards(code, settings, tmp_path, caplog):
    run = cgi_rig.acquire(
        tmp_path / "run", bench(**settings), cgi_rig.make_patterns("random", 16, 500)
    )
    expected = [code] if code else []
    assert codes(cgi_rig.doctor(run)) == expected
    assert [message.partition(":")[0] for message in caplog.messages] == expected


@pytest.mark.parametrize("code", [None, "clipping", "no_signal"])
def test_imported_readings_are_examined_too(code, tmp_path):
    case = measure(built_in("cells", (16, 16)), "random", 400, 30)
    buckets = {
        None: case.buckets,
        "clipping": np.minimum(case.buckets, np.quantile(case.buckets, 0.9)),
        "no_signal": case.buckets[::-1],
    }
    run = cgi_rig.import_run(tmp_path / "run", case.patterns, buckets[code])
    assert codes(cgi_rig.doctor(run)) == ([code] if code else [])


@pytest.mark.parametrize(
    ("light_v", "clipping", "gain_db"), [(1.0, False, 40), (20.0, True, 20), (0.0, False, None)]
)
def test_the_meter_shows_level_and_headroom(light_v, clipping, gain_db):
    meter = cgi_rig.align(bench(light_v=light_v, ambient_v=0.5))
    levels = [next(meter) for _ in range(3)][-1]
    meter.close()
    assert (levels.clipping, levels.gain_db) == (clipping, gain_db)
    assert levels.level - levels.contrast == pytest.approx(0.5, abs=0.05)
    assert levels.headroom_db == pytest.approx(20 * np.log10(10 / min(light_v + 0.5, 10)), abs=0.2)


@pytest.mark.parametrize("late", [0, 1, 2])
def test_imported_pairs_show_the_lamp_wherever_they_begin(late, tmp_path):
    case = measure(built_in("cells", (16, 16)), "random", 200, 40)
    values = np.c_[case.buckets, case.truth.sum() - case.buckets].ravel() * np.linspace(1, 0.8, 400)
    values = np.r_[values[:late], values]
    run = cgi_rig.import_run(tmp_path / "run", case.patterns, values, pairs=True, shift=late)
    assert codes(cgi_rig.doctor(run)) == ["drift"]


@pytest.mark.parametrize("count", [200, 201])
def test_patterns_of_plus_and_minus_one_are_not_taken_for_pairs(count, tmp_path):
    case = measure(built_in("cells", (16, 16)), "random", count, 40)
    run = cgi_rig.import_run(
        tmp_path / "run", 2 * case.patterns - 1, 2 * case.buckets - case.truth.sum()
    )
    assert (codes(cgi_rig.doctor(run)), run.summary()["pairs"]) == ([], False)
