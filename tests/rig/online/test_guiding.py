import logging

import numpy as np
import psutil
import pytest

import cgi_rig
from cgi_rig import make_patterns, simulated_rig
from cgi_rig.errors import InputError
from cgi_rig.solvers.checks.metrics import in_units_of, psnr


def score(run):
    return psnr(in_units_of(run.truth, cgi_rig.reconstruct(run).image), run.truth)


def test_adaptive_patterns_beat_walsh_and_a_seed_fixes_them(tmp_path):
    rig = simulated_rig(scene="letter", flicker=0.0)
    walsh, first, again = (
        cgi_rig.acquire(tmp_path / str(k), rig, make_patterns(family, 64, 500))
        for k, family in enumerate(["walsh", "adaptive", "adaptive"])
    )
    assert score(first) > score(walsh) + 0.8
    assert np.array_equal(first.patterns, again.patterns)
    assert np.array_equal(first.buckets, again.buckets)


def test_a_run_whose_solver_dies_goes_on_without_feedback(tmp_path, caplog):
    def kill_it(_):
        for child in psutil.Process().children():
            if "cgi_rig.processes" in child.cmdline():
                child.kill()

    patterns = make_patterns("adaptive", (24, 40), 400)
    with caplog.at_level(logging.WARNING):
        run = cgi_rig.acquire(tmp_path / "run", simulated_rig(), patterns, on_progress=kill_it)
    assert "designed without it" in caplog.text
    assert run.valid.sum() == len(np.unique(run.patterns[run.valid], axis=0)) == 400
    assert score(run) > 20


def test_adaptive_patterns_cannot_be_read_before_they_are_designed():
    with pytest.raises(InputError, match="designed family"):
        np.asarray(make_patterns("adaptive", 16))


def test_a_run_stops_once_its_image_has_settled(tmp_path):
    rig, patterns = (
        simulated_rig(scene="double-slit", flicker=0.004),
        make_patterns("random", 32, 8000),
    )
    run = cgi_rig.acquire(tmp_path / "run", rig, patterns, until="settled")
    assert run.finished
    assert 256 < run.valid.sum() < 2500
    assert score(run) > 28


def test_rejected_blocks_and_a_basis_shown_twice_do_not_stall_the_guide(tmp_path):
    rig, patterns = simulated_rig(repeat_rate=0.02), make_patterns("walsh", 4, 400)
    run = cgi_rig.acquire(tmp_path / "run", rig, patterns, until="settled")
    assert run.finished
    assert not run.valid.all()


@pytest.mark.parametrize("until", [3, "3 s", "0,05min", ["1h", "3s"]])
def test_a_run_stops_after_a_time(until, tmp_path):
    run = cgi_rig.acquire(
        tmp_path / "run", simulated_rig(), make_patterns("walsh", 32), until=until
    )
    assert run.finished
    assert run.rig_seconds == pytest.approx(3, abs=0.6)


@pytest.mark.parametrize("until", ["soon", "0", -1, "nan", ""])
def test_an_end_that_is_none_is_refused(until, tmp_path):
    with pytest.raises(InputError, match="90s"):
        cgi_rig.acquire(tmp_path / "run", simulated_rig(), make_patterns("walsh", 4), until=[until])


def test_a_continuous_run_follows_a_moving_scene(tmp_path):
    import tifffile
    from PIL import Image

    rig = simulated_rig("trigger", scene="letter", motion_px_s=(0, 2.0), flicker=0.0)
    patterns = make_patterns("random", 24, 400)
    run = cgi_rig.acquire(tmp_path / "run", rig, patterns, continuous=True, until=3)
    for name in ("film.tiff", "film.gif"):
        count = cgi_rig.export_film(run, tmp_path / name, step=1000)
    film = tifffile.imread(tmp_path / "film.tiff")
    with Image.open(tmp_path / "film.gif") as gif:
        assert gif.n_frames == len(film) == count > 3
    moved = [np.argmax([np.vdot(f, np.roll(run.truth, k, 1)) for k in range(24)]) for f in film]
    ends_s = run.times_s[run.valid][::-1000][:count][::-1]
    assert moved == pytest.approx(2 * (ends_s - 0.2), abs=1)
    assert np.allclose(film[-1], cgi_rig.reconstruct(run).image)
    cgi_rig.export(run, tmp_path / "run.npz")
    again = cgi_rig.restore(tmp_path / "run.npz", tmp_path / "again")
    assert np.allclose(film[-1], cgi_rig.reconstruct(again).image)


def test_an_adaptive_run_that_ended_in_its_opening_can_be_read_again(tmp_path):
    run = cgi_rig.acquire(
        tmp_path / "run", simulated_rig(), make_patterns("adaptive", 32), until=0.2
    )
    assert np.array_equal(cgi_rig.rederive(run, tmp_path / "again").patterns, run.patterns)


def test_images_come_while_another_process_records_and_leaving_stops_it(tmp_path):
    rig, counts = simulated_rig(realtime=True), []
    for update in cgi_rig.images(tmp_path / "run", rig, make_patterns("walsh", 64)):
        counts.append(update.readings)
        if len(counts) == 2:
            break
    assert counts[0] < counts[1] <= cgi_rig.open_run(tmp_path / "run").valid.sum() < 4096
    assert [path.name for path in tmp_path.iterdir()] == ["run"]


def test_a_failure_of_the_bench_comes_out_of_the_loop(tmp_path):
    with pytest.raises(cgi_rig.CgiRigError, match="no_signal"):
        list(cgi_rig.images(tmp_path / "run", simulated_rig(light_v=0), make_patterns("walsh", 4)))


def test_the_benchs_warnings_come_out_of_the_loop(tmp_path, caplog):
    list(cgi_rig.images(tmp_path / "run", simulated_rig(hum_v=0.2), make_patterns("walsh", 4)))
    assert [message.partition(":")[0] for message in caplog.messages] == ["hum"]
