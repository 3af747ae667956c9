import queue

import numpy as np
import pytest

import cgi_rig
from cgi_rig.errors import CgiRigError
from cgi_rig.store.records import StoredBlock
from cgi_rig.store.writer import appending, drafted, new_header
from tests.cases import built_in, measure


def test_another_process_renews_the_image_as_blocks_are_stored(tmp_path):
    case = measure(built_in("letter", (16, 16)), "random", 180, 30)
    updates, path = queue.Queue(), tmp_path / "run"
    with cgi_rig.LiveSolver(path, "vmp", updates.put) as live:
        patterns = cgi_rig.as_patterns(case.patterns)
        with drafted(path, patterns, new_header(patterns), {}):
            pass
        with appending(path, patterns) as writer:
            for rows in np.arange(180).reshape(3, 60):
                unknown = np.full(60, np.nan)
                writer.append(
                    [StoredBlock(rows, case.buckets[rows], unknown, unknown, (None,) * 60)]
                )
                assert updates.get(timeout=120).readings == rows[-1] + 1
        last = live.finish()
    offline = cgi_rig.reconstruct(cgi_rig.open_run(path), solver="vmp")
    assert np.allclose(last.image, offline.image, atol=1e-3)


def test_a_dead_solver_does_not_touch_the_run(tmp_path):
    with cgi_rig.LiveSolver(tmp_path / "run") as live:
        live.process.kill()
        patterns = cgi_rig.make_patterns("walsh", 8)
        run = cgi_rig.acquire(tmp_path / "run", cgi_rig.simulated_rig(), patterns)
        with pytest.raises(CgiRigError, match="run file is not affected"):
            live.finish()
    assert run.valid.sum() == 64
