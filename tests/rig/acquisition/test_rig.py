import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from cgi_rig import load_rig
from cgi_rig.errors import InputError
from cgi_rig.rig.file import Rig, parse_rig

CLEAN = (
    '[projector]\nkind = "simulated"\n[detector]\nkind = "simulated"\n[simulator]\nlag_ms = 20\n'
)


def load(tmp_path, text, encoding="utf-8"):
    (tmp_path / "rig.toml").write_bytes(text.encode(encoding))
    return load_rig(tmp_path / "rig.toml")


def test_letter_case_line_ends_and_a_bom_change_nothing(tmp_path):
    assert load(tmp_path, CLEAN.upper().replace("\n", "\r\n"), "utf-8-sig") == load(tmp_path, CLEAN)


def test_a_scene_is_looked_for_beside_the_rig_file(tmp_path):
    (tmp_path / "cat.png").touch()
    assert load(tmp_path, CLEAN + 'scene = "cat.png"').simulator.scene == str(tmp_path / "cat.png")


@pytest.mark.parametrize(
    ("text", "message"),
    [
        (
            CLEAN.replace("lag_ms", "lag_s"),
            r"\[simulator\] lag_s is not a setting: did you mean lag_ms",
        ),
        (CLEAN.replace("[simulator]", "[simulater]"), "did you mean simulator"),
        (CLEAN.replace("20", "-3"), "lag_ms = -3: input should be greater"),
        (CLEAN.replace("20", "nan"), "finite"),
        (CLEAN.replace("20", "20,5"), "line 6.*decimals with a point"),
        (
            CLEAN.replace('"simulated"\n[sim', '"simulated"\ngain_db = 35\n[sim'),
            "gain_db = 35.*30, 40",
        ),
        (CLEAN.replace('kind = "simulated"', "", 1), r"\[projector\] kind is missing"),
        (CLEAN.replace('"simulated"', '"laser"', 1), "kind = 'laser'"),
        (CLEAN + "LAG_MS = 3", "twice"),
        (CLEAN.replace('"simulated"', '"pyglet"', 1), "share no light"),
        (
            CLEAN.replace('"simulated"\n[sim', '"nidaq"\n[sim'),
            r"\[detector\]: a card needs a channel",
        ),
        (CLEAN + 'plane_order = "RG"', "all 24 planes"),
        ("", r"\[projector\] is missing"),
    ],
)
def test_a_wrong_rig_file_names_the_setting(tmp_path, text, message):
    with pytest.raises(InputError, match=message):
        load(tmp_path, text)


VALUES = st.sampled_from(
    [0, -1, 2.5, 1e300, float("nan"), True, "", "30", "GRB", [], [1, 2], {"a": 1}]
)
KEYS = [
    (t, k) for t, f in Rig.model_fields.items() if not f.exclude for k in f.annotation.model_fields
]


@settings(max_examples=300)
@given(key=st.sampled_from(KEYS), value=VALUES)
def test_any_value_is_taken_as_written_or_refused_by_name(key, value):
    tables = {"projector": {"kind": "simulated"}, "detector": {"kind": "simulated"}}
    tables.setdefault(key[0], {})[key[1]] = value
    try:
        taken = parse_rig(tables).model_dump(mode="json")[key[0]][key[1]]
    except InputError as error:
        taken = error
    assert key[1] in str(taken) or taken == value or str(taken).removesuffix(".0") == value
