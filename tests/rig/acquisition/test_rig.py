import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from cgi_drivers.simulated import SimulatorSettings
from cgi_rig import load_rig
from cgi_rig.errors import InputError
from cgi_rig.rig.file import parse_rig
from cgi_rig.rig.tables import DETECTORS, PROJECTORS, SyncSettings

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
        (CLEAN.replace('"simulated"', '"laser"', 1), "share no light"),
        (CLEAN.replace('"simulated"', '"piglet"'), "did you mean 'pyglet'"),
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
ADDRESSES = {"nidaq": {"channel": "Dev1/ai0"}, "visa": {"resource": "ASRL1::INSTR"}}
MODELS = [
    *(("projector", kind, model) for kind, model in PROJECTORS.items()),
    *(("detector", kind, model) for kind, model in DETECTORS.items()),
    ("sync", "simulated", SyncSettings),
    ("simulator", "simulated", SimulatorSettings),
]
KEYS = [(table, kind, key) for table, kind, model in MODELS for key in model.model_fields]


@settings(max_examples=300)
@given(place=st.sampled_from(KEYS), value=VALUES)
def test_any_value_is_taken_as_written_or_refused_by_name(place, value):
    table, kind, key = place
    detector = "nidaq" if kind == "pyglet" else kind
    tables = {
        "projector": {"kind": "simulated" if kind == "simulated" else "pyglet"},
        "detector": {"kind": detector, **ADDRESSES.get(detector, {})},
    }
    tables.setdefault(table, {})[key] = value
    try:
        taken = parse_rig(tables).tables()[table][key]
    except InputError as error:
        assert key in str(error) or key == "kind"  # noqa: PT017
    else:
        assert taken == value or str(taken).removesuffix(".0") == value


def test_changing_the_kinds_is_enough_to_switch_benches(tmp_path):
    text = CLEAN.replace("[detector]", 'screen = 1\n[detector]\nchannel = "Dev2/ai3"')
    real = load(tmp_path, text).with_settings(
        {"projector.kind": "pyglet", "detector.kind": "nidaq"}
    )
    assert (real.projector.screen, real.detector.channel) == (1, "Dev2/ai3")


def test_a_setting_from_a_script_is_checked_as_one_in_the_file_is(tmp_path):
    rig = load(tmp_path, CLEAN.upper())
    changed = {"Detector.Gain_dB": 40, "simulator.lag_ms": None}
    by_hand = load(tmp_path, CLEAN.replace("[simulator]\nlag_ms = 20", "gain_db = 40"))
    assert rig.with_settings(changed) == by_hand
    assert rig.detector.gain_db == 30
    for settings_, message in [
        ({"detector.gain_db": 35}, "30, 40"),
        ({"detector.gain": 40}, "did you mean gain_db"),
        ({"gain_db": 40}, "give its table too"),
        ({"projector.kind": "pyglet"}, "share no light"),
    ]:
        with pytest.raises(InputError, match=message):
            rig.with_settings(settings_)
