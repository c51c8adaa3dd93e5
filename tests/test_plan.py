import json
import re
import tomllib
from pathlib import Path

import jsonschema
import pytest

from harness.errors import HarnessError
from harness.registration.study import Study
from tests.studies import CLAIM, PLAN, SET, add, cli, write

ROOT = Path(__file__).parents[1]


def load(root, plan):
    add(root, "x", plan)
    return Study(root).registration("x").load_plan()


@pytest.mark.parametrize(
    ("old", "new", "expected"),
    [
        ("shots =", "shoots =", 'sets.d3.shoots: unknown key. Did you mean "shots"?'),
        ("[sets.d3]", "[set.d3]", 'set: unknown key. Did you mean "sets"?'),
        ("candidate", "canidate", 'claims[0].canidate: unknown key. Did you mean "candidate"?'),
        ('"better"', '"beter"', "claims[0].accuracy: 'beter' is not a valid value. Did you mean \"better\"?"),
        ("chunk = 5_000", 'sampler = "Stim"', "sets.d3.sampler: 'Stim' is not a valid value. Did you mean \"stim\"?"),
        ("round = 1000", 'chain = "quick"', 'Did you mean "quicknet"?'),
        ("40_000", '"many"', "sets.d3.shots: it should be a valid integer, but it is 'many'."),
        ("40_000", "true", "sets.d3.shots: it should be a valid integer"),
        ("40_000", "0", "sets.d3.shots: it should be greater than or equal to 1"),
        ("shots = 40_000", "", "sets.d3.shots: this key is required."),
        ('circuit = "d3.stim"', "", "sets.d3: give one of circuit, dem and generate."),
        ('"pymatching"', '"pymatchin"', 'decoders.plain: there is no decoder "pymatchin". Did you mean "pymatching"?'),
        ('"pymatching"', '"baselines/mine.py:Mine"', 'write "baselines.mine:Mine"'),
        ('"pymatching"', '"pymatching"\noptions.corelated = true', 'Did you mean "correlated"?'),
        ('"pymatching"', '"pymatching"\noptions.correlated = "no"', "must be a bool"),
        ('"pymatching"', '"pymatching"\nsets.d3.shot = 5', 'plain.sets.d3.shot: unknown key. Did you mean "shots"?'),
        ('"pymatching"', '"pymatching"\nsets.d4.shots = 5', 'the plan has no set "d4". Did you mean "d3"?'),
        ('"pymatching"', '"pymatching"\nsources = ["../x.py"]', "must lie inside the study"),
        ('"pymatching"', '"pymatching"\ntiming_shots.singel = 5', 'Did you mean "single"?'),
        ('["plain"]', '["plane"]', 'claims[0].against: the plan has no decoder "plane". Did you mean "plain"?'),
        ('["plain"]', '["correlated"]', "cannot be its own baseline"),
        ('accuracy = "better"', "", "it claims nothing"),
        ('accuracy = "better"', "faster = 2", "needs a [timing] table"),
        ('"better"', '"non-inferior"', "and a margin go together"),
        ('"better"', '"better"\nalpha = 2.5', "claims[0].alpha: it should be less than or equal to 0.5"),
        ('"better"', '"better"\nalpha = nan', "claims[0].alpha"),
        (CLAIM, CLAIM + CLAIM, 'the name "fewer" is used twice'),
        (
            CLAIM,
            CLAIM + '[timing]\nmodes = ["batch"]',
            "timing.modes[0]: 'batch' is not a valid value. Did you mean \"batched\"?",
        ),
        (CLAIM, CLAIM + "[timing.gpu]\nmin_clok = 1", 'timing.gpu.min_clok: unknown key. Did you mean "min_clock"?'),
        ("[sets.d3]", '[sets."../d3"]', "is not a valid name"),
        (SET, SET + 'tag = "t"\n' + SET.replace("sets.d3", "sets.e") + 'tag = "t"\n', "would share their seeds"),
        ("chunk = 5_000", 'tag = "qec-harness development d3\\n"', "is kept for development"),
        (CLAIM, CLAIM + '[timing]\nmodes = ["single"]\nbatch_sweep = [8]', 'needs the mode "batched"'),
        ("[sets.d3]", "[sets.d3", "not valid TOML"),
        ("[beacon]", '[follows]\nregistration = "a"\nkind = "amendment"\n[beacon]', "an amendment needs its reason"),
    ],
)
def test_a_mistake_gets_its_file_its_key_and_the_nearest_spelling(tmp_path, old, new, expected):
    assert old in PLAN
    with pytest.raises(HarnessError) as error:
        load(tmp_path, PLAN.replace(old, new))
    [line] = str(error.value).splitlines()
    assert line.startswith(str(tmp_path / "registrations" / "x" / "plan.toml"))
    assert expected in line


def test_plans_as_people_type_and_save_them(tmp_path):
    clean = load(tmp_path, PLAN)
    typed = PLAN.replace("40_000", "4e4").replace('["plain"]', '"plain"')
    (tmp_path / "registrations/x/plan.toml").write_bytes(typed.replace("\n", "\r\n").encode("utf-8-sig"))
    assert Study(tmp_path).registration("registrations/x/").load_plan() == clean
    (tmp_path / "registrations/x/plan.toml").write_text(PLAN, encoding="utf-16")
    with pytest.raises(HarnessError, match="Save it as UTF-8"):
        Study(tmp_path).registration("x").load_plan()


def test_a_profile_sets_defaults_that_the_plan_can_override(tmp_path):
    timing = load(tmp_path, PLAN + '[timing]\nprofile = "paper"\nmax_steal = 0.01\ngpu.profile = "strict"').timing
    assert (timing.slice_ms, timing.reference, timing.max_steal, timing.gpu.allowed_reasons) == (0, "reject", 0.01, 1)


def test_named_settings_come_from_baselines(tmp_path):
    write(tmp_path, {"baselines/tuned.toml": 'use = "m:D"\nbatch = 7\noptions = { a = 1, b = 2 }'})
    plan = load(tmp_path, PLAN.replace('"pymatching"', '"tuned"\noptions.b = 3\nsets.d3.options.c = 4'))
    recipe = plan.recipe("plain", "d3")
    assert (recipe.use, recipe.batch, recipe.options) == ("m:D", 7, {"a": 1, "b": 3, "c": 4})


def test_the_published_schema_is_current_and_tells_good_plans_from_bad(tmp_path):
    schema = json.loads((ROOT / "docs" / "plan.schema.json").read_text())
    assert schema == json.loads(cli(tmp_path, "schema").stdout), "run: qec-harness schema > docs/plan.schema.json"
    for path in [ROOT / "harness/workflow/templates/plan.toml", *ROOT.glob("registrations/*/plan.toml")]:
        jsonschema.validate(tomllib.loads(path.read_text()), schema)
    for old, new in [("shots =", "shoots ="), ("40_000", "0"), ('"better"', '"best"')]:
        with pytest.raises(jsonschema.ValidationError):
            jsonschema.validate(tomllib.loads(PLAN.replace(old, new)), schema)


def test_the_plan_reference_names_every_key():
    schema = json.loads((ROOT / "docs" / "plan.schema.json").read_text())
    text = "".join(
        (ROOT / "docs" / page).read_text()
        for page in ("plan.md", "timing.md", "circuits.md", "composition.md", "results.md")
    )
    keys = {key for table in [schema, *schema["$defs"].values()] for key in table.get("properties", ())}
    assert [key for key in sorted(keys) if not re.search(rf"[`[]{key}\b|\b{key} = ", text)] == []
