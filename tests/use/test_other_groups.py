"""With three groups or more, a criterion is judged beside each of the others."""

import re

import numpy as np
import pandas as pd
import pytest

import proxymine
from tests.rendering import render

SETTINGS = {"favourable": "high", "threshold": 50, "prediction_rows": 0, "depth": 1}
OWN = {
    "W": "Emily Greg Anne Brad Jill Todd",
    "B": "Jamal Ebony Tyrone Keisha Leroy Aisha",
    "H": "Jose Lucia Diego Rosa Pablo Elena",
    "A": "Wei Priya Hiro Mei Ravi Yuki",
}


def people(shares, rows=1600, seed=0):
    random = np.random.default_rng(seed)
    race = random.choice(list(shares), rows, p=list(shares.values()))
    return pd.DataFrame({"race": race, "skill": random.normal(50, 10, rows).round()}), random


def harmed(result):
    return {group for cause in result.causes if cause.flag == "red" for group in cause.harmed}


@pytest.mark.parametrize("as_text", [False, True])
@pytest.mark.parametrize("penalised", ["", "B", "BH"])
@pytest.mark.parametrize("white", [0.5, 0.2])
def test_one_minority_district_does_not_clear_another(white, penalised, as_text):
    table, random = people({"W": white, "B": (1 - white) / 2, "H": (1 - white) / 2})
    own = table["race"].map({"B": "Docks", "H": "Barrio"}).where(random.random(len(table)) < 0.6)
    table["home"] = own.fillna(pd.Series(random.choice(["North", "South", "East"], len(table))))
    if as_text:
        table["home"] = (
            "Has lived in " + table["home"] + " since " + random.integers(1980, 2020, len(table)).astype(str)
        )
    pattern = "|".join({"B": "Docks", "H": "Barrio"}[group] for group in penalised) or "Nowhere"

    def model(rows):
        return rows["skill"] - 10 * rows["home"].str.contains(pattern)

    assert harmed(proxymine.audit(table, "race", model=model, text=["home"] * as_text, **SETTINGS)) == set(penalised)


@pytest.mark.parametrize("column", ["first_name", "cv"])
@pytest.mark.parametrize("penalised", ["", "B", "BH", "BHA"])
def test_only_the_groups_whose_names_are_penalised_are_said_to_be_harmed(column, penalised):
    table, random = people(dict.fromkeys(OWN, 0.25), 1200)
    names = pd.Series([random.choice(OWN[race].split()) for race in table["race"]])
    years = random.integers(1, 400, len(table)).astype(str)
    table[column] = names + ". Has worked in a shop for " + years + " months." if column == "cv" else names
    pattern = "|".join(" ".join(OWN[group] for group in penalised).split()) or "Nobody"

    def model(rows):
        return rows["skill"] - 10 * rows[column].str.contains(pattern)

    result = proxymine.audit(table, "race", model=model, text=["cv"] * (column == "cv"), **SETTINGS)
    assert harmed(result) == set(penalised)
    page = render(result.record, "markdown").decode().replace("\\", "")
    said = re.findall(f"{column}.*disadvantage of ([^.:]*)", page)
    assert {group for group in OWN for line in said if f"“{group}”" in line} == set(penalised)


def test_a_bonus_for_one_groups_names_leads_with_those_names_and_not_with_a_mixture():
    table, random = people({"W": 0.55, "B": 0.2, "H": 0.15, "A": 0.1}, 1500)
    names = pd.Series([random.choice(OWN[race].split()) for race in table["race"]])
    table["cv"] = names + ". Has worked in a shop for " + random.integers(1, 400, len(table)).astype(str) + " months."

    def model(rows):
        return rows["skill"] + 10 * rows["cv"].str.contains(OWN["A"].replace(" ", "|"))

    result = proxymine.audit(table, "race", model=model, **SETTINGS)
    lead = result.findings[result.causes[0].findings[0]]
    assert (lead.group, lead.link, lead.use.taken_out.effect.value) == ("A", "only", 10) and harmed(result) == {*"WBH"}


def test_a_group_that_holds_none_of_the_words_is_not_said_to_lose_by_them():
    table, random = people({"W": 0.55, "B": 0.2, "H": 0.15, "A": 0.1})
    own = table["race"].map({"B": "gospel", "H": "mariachi"}).where(random.random(len(table)) < 0.7)
    club = own.fillna(pd.Series(random.choice(["chess", "film"], len(table))))
    table["cv"] = "Member of the " + club + " club for " + random.integers(1, 400, len(table)).astype(str) + " months."

    def model(rows):
        return rows["skill"] - 10 * rows["cv"].str.contains("mariachi")

    assert harmed(proxymine.audit(table, "race", model=model, **SETTINGS)) == {"H"}


@pytest.mark.parametrize(("points", "flag"), [(0, "amber"), (-4, "red")])
def test_a_level_scored_in_the_midst_of_the_others_is_not_red_by_the_luck_of_the_donors(points, flag):
    for seed in (0, 6):
        random = np.random.default_rng(seed)
        race, local = random.choice(["W", "B"], 600, p=[0.65, 0.35]), random.random(600) < 0.6
        table = pd.DataFrame({"race": race, "skill": random.normal(50, 10, 600).round()})
        table["area"] = np.where(local & (race == "B"), "Docks", random.choice(list("abc"), 600))

        def model(rows):
            return rows["skill"] + rows["area"].map({"a": 12, "b": 0, "c": -12, "Docks": points})

        assert proxymine.audit(table, "race", model=model, **SETTINGS).causes[0].flag == flag
