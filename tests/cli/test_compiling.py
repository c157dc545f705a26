import json
import subprocess
import sys

PROGRAM = """
import json, proxymine
from sklearn.tree import DecisionTreeRegressor
from proxymine import synthetic
from proxymine.capacity.boosting import _boost
from proxymine.cli.compiling import compile_later_kernels
from proxymine.models.compiled.forest import walk
from proxymine.search.evolution import _clear
from proxymine.search.exhaustive import prune
from proxymine.use.nearest import _build, _fill_boxes, _search

def count():
    kernels = _boost, walk, _clear, prune, _build, _fill_boxes, _search
    return [len(one.signatures) for one in kernels]

compile_later_kernels()
before, frame = count(), synthetic.pension_age(rows=1500).frame.iloc[:, :5]
model = DecisionTreeRegressor(max_depth=2).fit(frame[["age"]], frame["age"])
for search in ("exhaustive", "evolution"):
    proxymine.audit(frame, "sex", model=model, favourable="high", search=search, effort=0.02, prediction_rows=100)
print(json.dumps([before, count()]))
"""


def test_the_kernels_compiled_ahead_are_those_that_an_audit_calls():
    done = subprocess.run([sys.executable, "-c", PROGRAM], capture_output=True, text=True, check=True)
    assert json.loads(done.stdout) == [[1] * 7] * 2
