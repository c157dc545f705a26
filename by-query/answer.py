import m
import pandas as pd

t = pd.read_csv("ex/send/queries.csv")
t.assign(model_score=m.score(t)).to_csv("back.csv", index=False)
