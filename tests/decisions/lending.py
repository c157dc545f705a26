"""Loans on record, with a known truth."""

import numpy as np
import pandas as pd
from scipy.special import expit

QUICK = {"search": "beam", "depth": 1, "prediction_rows": 0}


def loans(rows=4000, seed=0, bias=0.6):
    """Black applicants earn less, and are approved less often at the same income. Only they live in Eastside."""
    rng = np.random.default_rng(seed)
    black = rng.random(rows) < 0.3
    frame = pd.DataFrame(
        {
            "race": np.where(black, "Black", "White"),
            "sex": rng.choice(["F", "M"], rows),
            "income": (rng.normal(size=rows) - 0.5 * black).round(2),
            "purpose": rng.choice(["buy", "improve", "refinance"], rows),
            "area": np.where(black & (rng.random(rows) < 0.4), "Eastside", rng.choice(["North", "West"], rows)),
        }
    )
    index = frame.income + 0.5 * (frame.purpose == "buy") - bias * black
    approved = rng.random(rows) < expit(index)
    repaid = rng.random(rows) < expit(frame.income + 1)
    return frame.assign(approved=1 * approved, rate=(5 - index + rng.normal(size=rows)).round(2), repaid=1 * repaid)
