import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy.io import savemat

from cgi_rig import import_run, load_patterns, load_readings, make_patterns
from cgi_rig.errors import InputError
from tests.cases import built_in


@given(
    values=st.lists(st.floats(-1e3, 1e3), min_size=4, max_size=12),
    separator=st.sampled_from(["\t", ";", " ", "\n", "\r\n", "\n\n", ", "]),
    number=st.sampled_from(["{:.6f}", "{:.8e}"]),
    decimal=st.sampled_from(".,"),
    title=st.sampled_from(["", "Mesure n° 3\n\nbucket (V)\n", "# 12\n", 'run 7\n""\nvolts\n']),
    encoding=st.sampled_from(["utf-8", "utf-8-sig", "utf-16", "cp1252"]),
)
def test_text_reads_the_same_however_it_was_saved(
    tmp_path_factory, values, separator, number, decimal, title, encoding
):
    values = [*values, -0.5]
    text = separator.join(number.format(value).replace(".", decimal) for value in values)
    path = tmp_path_factory.mktemp("text") / "readings.txt"
    path.write_bytes(f"{title}{text}\n".encode(encoding))
    assert np.allclose(load_readings(path, pairs=False), values, atol=1e-5)


@pytest.mark.parametrize(
    ("text", "pairs", "message"),
    [
        ("1.0\n2.0\noops\n3.0", False, "Line 3 .* 'oops'"),
        ("1.0;2.0;;3.0", False, "an empty cell"),
        ("1.0 2.0\n3.0\n", True, "Line 2 .* 1 numbers"),
        ("1.0\nnan\n3.0", False, "number 2"),
        ("1.5,2.5\n3.5,4.5\n5.5,6.5", False, "2 columns that could be the readings"),
        ("12,34\n11,56\n13,78", True, "decimal comma or two whole numbers"),
        ("1.0\n#N/A\n3.0", False, "Line 2 .* '#N/A'"),
        ('1.0\n""\n3.0', False, "Line 2 .* an empty cell"),
        ("volts\nOVLD\n2.0\n3.0", False, "failed reading"),
        ("ca. 1.91\n2.05\n3.10", False, "failed reading"),
        ("1,895\n921\n1,027", False, "thousands"),
        ("t,V\n0.0,OVLD\n0.1,2.0\n0.2,3.0", False, "failed reading"),
        ("1.2 V\n2.0\n3.0", False, "failed reading"),
        ("bucket,ref\n19665,9006\n9778,9010\n9700,9020", False, "2 columns"),
        ("\n".join(f"{k * 37 % 91},{k % 9 + 1}00" for k in range(70)), False, "--decimal"),
        ("nothing here", False, "no line of numbers"),
    ],
)
def test_doubtful_text_is_refused_with_the_cause(tmp_path, text, pairs, message):
    (tmp_path / "readings.csv").write_text(text)
    with pytest.raises(InputError, match=message):
        load_readings(tmp_path / "readings.csv", pairs=pairs)


@pytest.mark.parametrize(
    "form", ["np.float64({1})\r\n", "{0},{1}\n", "{0}.25\t{1}\n", "{1}\n# comment\n"]
)
def test_reprs_time_columns_and_comments_leave_the_readings(tmp_path, form):
    values = np.random.default_rng(0).random(12).round(5)
    (tmp_path / "readings.csv").write_text(
        "".join(form.format(*pair) for pair in enumerate(values))
    )
    assert np.array_equal(load_readings(tmp_path / "readings.csv", pairs=True), values)


@pytest.mark.parametrize(
    "spell",
    [
        lambda values: str(list(values)),
        repr,
        str,
        lambda values: str(values[:, None]),
        lambda values: ",0\n" + "".join(f"{k},{v}\n" for k, v in enumerate(values)),
        lambda values: "".join(f"2027/01/04 10:00:00,{v}\n" for v in values),
        lambda values: "".join(f"{k};{v:.3f}\n".replace(".", ",") for k, v in enumerate(values)),
    ],
)
def test_printed_arrays_and_tables_leave_the_readings(spell, tmp_path):
    values = np.random.default_rng(0).uniform(1, 9, 40).round(3)
    (tmp_path / "readings.txt").write_text(spell(values))
    assert np.array_equal(load_readings(tmp_path / "readings.txt"), values)


def test_a_stray_empty_line_is_reported(tmp_path, caplog):
    (tmp_path / "readings.csv").write_text("1.5\n0.5\n\n2.5\n1.0\n")
    assert len(load_readings(tmp_path / "readings.csv")) == 4
    assert "first line 3" in caplog.text


def test_the_header_that_pandas_numbers_is_not_a_reading(tmp_path):
    (tmp_path / "readings.csv").write_text("0\n0.0\n2.5\n")
    assert list(load_readings(tmp_path / "readings.csv", pairs=False)) == [0.0, 2.5]


def test_a_matlab_stack_has_its_count_last(tmp_path):
    patterns = np.asarray(make_patterns("random", 4, 9))
    savemat(tmp_path / "stack.mat", {"p": np.moveaxis(patterns, 0, 2)})
    assert np.array_equal(load_patterns(tmp_path / "stack.mat"), patterns)


def test_arrays_are_found_in_a_matlab_file_by_their_shapes(tmp_path):
    patterns, path = np.asarray(make_patterns("random", 4, 9)), tmp_path / "lab.MAT"
    contents = {"p": patterns.reshape(9, 16), "b": np.arange(9.0)[::-1], "gain": 3}
    savemat(path, contents, appendmat=False)
    assert np.array_equal(load_patterns(path, readings=9), patterns)
    assert list(load_readings(path, pairs=False)) == list(range(9))[::-1]

    savemat(path, contents | {"t": np.ones(9)}, appendmat=False)
    with pytest.raises(InputError, match="--readings-variable"):
        load_readings(path, pairs=False)
    assert load_readings(path, pairs=False, variable="t").sum() == 9


def test_pickles_are_never_loaded(tmp_path):
    np.save(tmp_path / "objects.npy", np.array([{}, {}]))
    with pytest.raises(InputError, match="plain numeric arrays"):
        load_readings(tmp_path / "objects.npy", pairs=False)


def test_pair_sums_give_drift_noise_and_dropouts(tmp_path):
    patterns, truth = make_patterns("walsh", 32), built_in("letter", (32, 32))
    lit = np.tensordot(patterns, truth, 2)
    pairs = np.column_stack([lit, truth.sum() - lit]) * np.linspace(1, 0.7, 1024)[:, None]
    pairs += np.random.default_rng(0).normal(0, 0.1, pairs.shape)
    pairs[[300, 301], 1] = 0
    run = import_run(tmp_path / "run", patterns, pairs.ravel(), pairs=True)
    assert list(np.flatnonzero(~run.valid)) == [300, 301]
    error = (run.buckets - np.tensordot(run.patterns, truth, 2))[run.valid][20:]
    assert error.std() == pytest.approx(run.noise.mean(), rel=0.2)
    assert error.std() < 0.2
