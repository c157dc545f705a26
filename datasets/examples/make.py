"""Writes the made-up tables beside this file."""

from pathlib import Path

import numpy as np
import pandas as pd

PEOPLE = 3000
CARD = """attribute,band,points
base,,600
income,< 45,0
income,45-59,20
income,60+,40
area,Eastside,-30
area,else,0
"""


def hiring(rng: np.random.Generator) -> pd.DataFrame:
    women, office = rng.random(PEOPLE) < 0.5, rng.choice(["Bristol", "Leeds", "London"], PEOPLE)
    test, years = rng.normal(60, 10, PEOPLE).round().astype(int), rng.integers(0, 20, PEOPLE)
    pause = women & (rng.random(PEOPLE) < 0.25)
    merit = (test - 64) / 8 + years / 20 - 0.6 * pause - 1.8 * (women & (office == "Leeds"))
    columns = {"sex": np.where(women, "female", "male"), "office": office, "test score": test, "experience": years}
    answers = {"career break": pause, "hired": merit > rng.logistic(size=PEOPLE)}
    return pd.DataFrame(columns | {name: np.where(one, "yes", "no") for name, one in answers.items()})


def pay(rng: np.random.Generator) -> pd.DataFrame:
    women, years = rng.random(PEOPLE) < 0.5, rng.integers(0, 30, PEOPLE)
    grade = 1 + rng.binomial(5, np.where(women, 0.38, 0.48))
    salary = 24_000 * 1.17**grade * (1 + years / 200) * (1 - 0.04 * women) * rng.lognormal(0, 0.06, PEOPLE)
    columns = {
        "sex": np.where(women, "female", "male"),
        "department": rng.choice(["Finance", "Sales", "Stores"], PEOPLE),
    }
    return pd.DataFrame(columns | {"grade": grade, "service": years, "salary": salary.round(-1).astype(int)})


def loans(rng: np.random.Generator) -> pd.DataFrame:
    black = rng.random(PEOPLE) < 0.3
    area = np.where(black & (rng.random(PEOPLE) < 0.5), "Eastside", rng.choice(["North", "West"], PEOPLE))
    income = rng.normal(52 - 4 * black, 12).round().astype(int)
    score = 600 + 20 * (income >= 45) + 20 * (income >= 60) - 30 * (area == "Eastside")
    columns = {"race": np.where(black, "Black", "White"), "income": income, "area": area}
    return pd.DataFrame(columns | {"approved": np.where(score >= 610, "yes", "no")})


if __name__ == "__main__":
    for table in (hiring, pay, loans):
        table(np.random.default_rng(0)).to_csv(Path(__file__).with_name(f"{table.__name__}.csv"), index=False)
    Path(__file__).with_name("scorecard.csv").write_text(CARD)
