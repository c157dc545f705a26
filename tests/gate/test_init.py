import re
import tomllib
from dataclasses import fields
from pathlib import Path

from proxymine.gate.config import GateOptions, load_config
from proxymine.settings.declared import Settings
from proxymine.settings.option import flag_of
from tests.gate.project import people


def test_what_init_writes_can_be_checked_from_another_folder(command, project):
    given = ["--model", "models.py:rowing", "--favourable", "high", "--threshold", "0.5", "--prediction-rows", "0"]
    status, said = command("init", "people.csv", "--config", "ci/gate.toml", "--search", "beam", *given)
    assert (status, "'sex' as protected" in said) == (0, True)
    written = tomllib.loads((project / "ci/gate.toml").read_text())
    assert (written["data"], written["model"], written["threshold"]) == ("../people.csv", "../models.py:rowing", 0.5)
    assert command("check", "--config", "ci/gate.toml")[0] == 1


def test_every_setting_is_there_and_each_default_can_be_uncommented(command, project):
    command("init", "people.csv", "--config", "new.toml")
    text = (project / "new.toml").read_text()
    for item in (*fields(GateOptions), *fields(Settings)):
        text, found = re.subn(
            rf"(?m)^(?:# )?({flag_of(item)[2:]} = )", r"\g<0>" if item.default in (None, ()) else r"\1", text
        )
        assert found == 1, item.name
    (project / "new.toml").write_text(text)
    assert load_config(Path("new.toml"), {}).settings == Settings(protected=("sex",))


def test_odd_column_names_stay_text(command, project):
    name = "sex \"x\"\nmodel = 'y'\x1b"
    people().rename(columns={"sex": name}).to_parquet("odd.parquet")
    assert command("init", "odd.parquet", "--config", "new.toml")[0] == 0
    written = tomllib.loads((project / "new.toml").read_text())
    assert written.keys() == {"data", "protected"}
    assert written["protected"][0].startswith('sex "x"')


def test_init_overwrites_nothing_and_refuses_a_misspelt_column(command, project):
    before = (project / "proxymine.toml").read_text()
    assert command("init", "people.csv")[0] == 2
    assert (project / "proxymine.toml").read_text() == before
    assert "Did you mean 'sex'?" in command("init", "people.csv", "--protected", "sax", "--config", "new.toml")[1]
    assert not (project / "new.toml").exists()


def test_a_secret_in_the_models_url_is_not_written(command):
    url = "http://user:secret@127.0.0.1:9/invocations"
    status, said = command("init", "people.csv", "--config", "new.toml", "--model", url, "--favourable", "high")
    assert (status, "PROXYMINE_TOKEN" in said, "secret" in said) == (2, True, False)
    assert not Path("new.toml").exists()
