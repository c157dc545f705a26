"""Proxies that a model works out for itself, from inputs that no short rule states.

Predicting a characteristic from some columns shows only that a model could. So what is graded here is the model's own
score as a function of a set of variables. Half of the people choose the set and a cut. The other half grade the people
beyond the cut as a rule is graded, so the bound owes nothing to the choice.
"""
