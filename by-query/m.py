import numpy as np


def score(t):
    return 1 / (1 + np.exp(-(t.x + 0.3 * t.cv.str.split().str.len() - 2.85)))
