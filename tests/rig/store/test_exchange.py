import csv
from contextlib import suppress
from pathlib import Path

import h5py
import numpy as np
import pytest
import tifffile
from hypothesis import given
from hypothesis import strategies as st
from PIL import Image
from scipy.io import loadmat, savemat

import cgi_rig
from cgi_rig import load_patterns, load_readings, make_patterns
from cgi_rig.errors import InputError
from tests.cases import built_in, measure

BITS = np.asarray(make_patterns("random", (4, 6), 40))
VOLTS = np.random.default_rng(0).random(40).round(6)
NOTES = {"stage_mm": 12.5, "sample": '=A1; "wing", µm\n2', "lid": True}
FORMAT_1 = Path(__file__).with_name("format-1") / "unfinished.cgirun"


@pytest.fixture(scope="module", params=["walsh", "random", "speckle", "fourier"])
def run(request, tmp_path_factory):
    patterns = make_patterns(request.param, (8, 4), 100, pairs=request.param != "random")
    rig = cgi_rig.simulated_rig(spike_rate=0.05)
    return cgi_rig.acquire(tmp_path_factory.mktemp("run") / "run", rig, patterns, notes=NOTES)


def assert_same(again, run):
    for name in ("buckets", "valid", "noise", "times_s", "truth", "patterns"):
        assert np.array_equal(getattr(again, name), getattr(run, name)), name
    assert (again.reasons, again.notes) == (run.reasons, NOTES)
    assert again.patterns.paired == run.patterns.paired
    assert again.settings["rig"] == run.settings["rig"]


@pytest.mark.parametrize("suffix", ["npz", "mat", "h5", "csv"])
def test_an_export_imports_again_unchanged(run, suffix, tmp_path):
    assert not run.valid.all()
    cgi_rig.export(run, exported := tmp_path / f"out.{suffix}")
    assert_same(cgi_rig.restore(exported, tmp_path / "again"), run)
    with pytest.raises(InputError, match="already exists"):
        cgi_rig.export(run, exported)


def test_other_programs_read_an_export_and_may_save_it_again(run, tmp_path):
    for suffix in ("mat", "h5", "csv"):
        cgi_rig.export(run, tmp_path / f"out.{suffix}")
    assert np.array_equal(loadmat(tmp_path / "out.mat")["patterns"], run.patterns)
    with h5py.File(tmp_path / "out.h5") as file:
        assert file["buckets"].attrs["units"] == "V"
    with (tmp_path / "out.csv").open(newline="") as file:
        first, *rows = csv.reader(file)
    with (tmp_path / "de.csv").open("w", newline="", encoding="utf-8-sig") as file:
        commas = [[cell.replace(".", ",") for cell in row] + [""] for row in rows]
        csv.writer(file, delimiter=";").writerows([first, *commas])
    assert_same(cgi_rig.restore(tmp_path / "de.csv", tmp_path / "again"), run)


def save_v73(path, arrays):
    """As MATLAB does: HDF5 after a header, with the axes reversed."""
    with h5py.File(path, "w", userblock_size=512) as file:
        for name, array in arrays.items():
            file[name] = np.atleast_2d(array).T
    with path.open("r+b") as file:
        file.write(b"MATLAB 7.3 MAT-file".ljust(124) + b"\0\2IM")


def save_hdf5(path, arrays):
    with h5py.File(path, "w") as file:
        for name, array in arrays.items():
            file[f"scan 1/{name}"] = array


SAVERS = {
    "a.npz": lambda path, arrays: np.savez(path, **arrays),
    "v5.mat": savemat,
    "struct.mat": lambda path, arrays: savemat(path, {"scan": arrays}),
    "v73.mat": save_v73,
    "a.h5": save_hdf5,
}
LAYOUTS = [
    lambda bits: bits,
    lambda bits: np.moveaxis(bits, 0, 2),
    lambda bits: bits.reshape(len(bits), -1),
    lambda bits: bits.reshape(len(bits), -1).T,
]


@given(
    name=st.sampled_from(sorted(SAVERS)),
    layout=st.sampled_from(LAYOUTS),
    kind=st.sampled_from(
        [(1, bool), (1, float), (255, np.uint8), (255, float), (65535, np.uint16)]
    ),
)
def test_arrays_read_the_same_however_they_were_saved(tmp_path_factory, name, layout, kind):
    path, stack = tmp_path_factory.mktemp("arrays") / name, (kind[0] * layout(BITS)).astype(kind[1])
    SAVERS[name](path, {"masks": stack, "volts": VOLTS, "t": np.arange(40) / 60, "gain": [30]})
    assert np.array_equal(load_readings(path), VOLTS)
    assert np.array_equal(load_patterns(path, (4, 6), readings=40), BITS)


def test_an_open_layout_is_asked_for(tmp_path):
    np.save(path := tmp_path / "cube.npy", cube := np.asarray(make_patterns("random", 6, 6)))
    with pytest.raises(InputError, match="--layout count-first or --layout count-last"):
        load_patterns(path, readings=6)
    assert np.array_equal(load_patterns(path, layout="count-last"), np.moveaxis(cube, 2, 0))


def test_pictures_come_from_a_stack_a_folder_or_text(tmp_path):
    large = (255 * BITS).astype(np.uint8).repeat(3, 1).repeat(3, 2)
    tifffile.imwrite(tmp_path / "stack.tif", large)
    (tmp_path / "folder").mkdir()
    for number, picture in enumerate(large):
        Image.fromarray(picture).convert("RGB").save(tmp_path / "folder" / f"Mask_{number}.png")
        tifffile.imwrite(tmp_path / "paged.tiff", picture, append=True)
    (tmp_path / "folder" / "notes.txt").touch()
    np.savetxt(tmp_path / "rows.csv", BITS.reshape(40, -1), "%d", ",")
    for name in ("stack.tif", "paged.tiff", "folder", "rows.csv"):
        assert np.array_equal(load_patterns(tmp_path / name, (4, 6)), BITS), name


@pytest.mark.parametrize(
    "row",
    ["12:00:{k:02}.5,{a},{b}", "2026-03-01T09:15:{k:02}Z\t{a}\t{b}", "{a};{b};{k}", "{k} {a} {b}"],
)
def test_a_time_beside_two_columns_of_pairs_is_left_out(row, tmp_path):
    lines = [row.format(k=k, a=a, b=b) for k, (a, b) in enumerate(VOLTS.reshape(-1, 2))]
    (path := tmp_path / "pairs.csv").write_text("\n".join(["time,on,off", *lines]))
    assert np.array_equal(load_readings(path, pairs=True), VOLTS)
    with pytest.raises(InputError, match=r"--column .* add --pairs"):
        load_readings(path)


@pytest.fixture(scope="module")
def sound_files(tmp_path_factory):
    folder = tmp_path_factory.mktemp("sound")
    for name, save in SAVERS.items():
        save(folder / name, {"masks": BITS, "volts": VOLTS})
    np.save(folder / "a.npy", VOLTS)
    (folder / "old.cgirun").write_bytes(FORMAT_1.read_bytes())
    return {path.name: path.read_bytes() for path in folder.iterdir()}


@given(name=st.sampled_from([*sorted(SAVERS), "a.npy", "old.cgirun"]), share=st.floats(0, 0.97))
def test_a_file_that_is_cut_short_is_refused_or_read_right(
    tmp_path_factory, sound_files, name, share
):
    whole = sound_files[name]
    (path := tmp_path_factory.mktemp("cut") / name).write_bytes(whole[: int(share * len(whole))])
    if name == "old.cgirun":
        with pytest.raises(InputError, match=r"damaged|not a cgi-rig run"):
            cgi_rig.open_run(path)
    else:
        with suppress(InputError):
            assert np.array_equal(load_readings(path, variable="volts"), VOLTS)


@given(
    content=st.binary(max_size=200)
    | st.text('0123456789.,;e- \t\n:"#', max_size=60).map(str.encode)
)
def test_no_bytes_give_a_traceback(tmp_path_factory, content):
    folder = tmp_path_factory.mktemp("bytes")
    for name in ("a.csv", "a.npy", "a.mat", "a.h5", "a.tif"):
        (folder / name).write_bytes(content)
        for load in (load_readings, load_patterns, cgi_rig.open_run, cgi_rig.load_rig):
            with suppress(InputError):
                assert np.isfinite(np.asarray(load(folder / name))).all()


def test_a_size_past_the_limit_is_refused_before_it_is_read(tmp_path):
    with h5py.File(tmp_path / "huge.h5", "w") as file:
        file.create_dataset("patterns", (10**6, 1024, 1024), "u1", chunks=True)
    with pytest.raises(InputError, match="over the limit"):
        load_patterns(tmp_path / "huge.h5")


@pytest.mark.parametrize(
    ("family", "pairs", "late"),
    [("random", False, 3), ("random", True, -1), ("walsh", False, 1), ("walsh", True, -2)],
)
def test_readings_out_of_line_are_moved_back(family, pairs, late, tmp_path, caplog):
    case = measure(built_in("cells", (32, 32)), family, 400, 30)
    values = np.c_[case.buckets, case.truth.sum() - case.buckets].ravel() if pairs else case.buckets
    run = cgi_rig.import_run(tmp_path / "run", case.patterns, np.roll(values, late), pairs=pairs)
    assert run.settings["shift"] == late
    assert ("late" if late > 0 else "early") in caplog.text
    assert np.abs(run.buckets - np.tensordot(run.patterns, case.truth))[run.valid].max() < 6


@pytest.mark.parametrize("scene", ["double-slit", "chart"])
@pytest.mark.parametrize(
    ("order", "snr_db"), [("natural", 30), ("zigzag", -5), ("cake-cutting", 20)]
)
def test_aligned_readings_are_never_moved(scene, order, snr_db, tmp_path):
    case = measure(built_in(scene, (32, 32)), "walsh", 1024, snr_db, order=order)
    run = cgi_rig.import_run(tmp_path / "run", case.patterns, case.buckets)
    assert np.array_equal(run.buckets, case.buckets)


def test_dropouts_are_reported(tmp_path, caplog):
    case = measure(built_in("cells", (16, 16)), "random", 200, 30)
    case.buckets[[17, 90]] = 0
    cgi_rig.import_run(tmp_path / "run", case.patterns, case.buckets)
    assert "by their looks: 2 (rows 17, 90" in caplog.text
