import pytest

from proxymine.analyses.causal.graph import Graph, graph_text
from proxymine.errors import InputError

COLUMNS = ["race", "sex", "LSAT", "UGPA", "marital-status", "hours, weekly", "graph"]


@pytest.mark.parametrize(
    "text",
    [
        "race -> LSAT; race -> UGPA; sex -> LSAT; sex -> UGPA",
        "race, SEX->lsat, UGPA\n",
        '/* a note */ strict digraph "g" { node [shape=box]; {race sex} -> {LSAT "UGPA"} }',
        "digraph { subgraph cluster_a { race -> LSAT:n; race -> UGPA } LSAT -> sex [dir=back]; sex -> UGPA }",
    ],
)
def test_each_notation_gives_the_same_arrows(text):
    assert Graph(text, COLUMNS).arrows == (("race", "LSAT"), ("race", "UGPA"), ("sex", "LSAT"), ("sex", "UGPA"))


def test_awkward_names():
    graph = Graph('graph -> marital-status->"hours, weekly"', COLUMNS)
    assert graph.nodes == ("graph", "marital-status", "hours, weekly")


@pytest.mark.parametrize(
    ("text", "words"),
    [
        ("race -> LSAT -> UGPA -> race", "cycle: LSAT -> UGPA -> race -> LSAT"),
        ("race -> race", "cycle"),
        ("race -> LSTA", "Did you mean 'LSAT'"),
        ("race -> ", "name is missing"),
        ("digraph { race -> }", "not valid DOT"),
        ("graph { race -- LSAT }", "one digraph"),
        ("race [latent] -> LSAT", "it is a column"),
        (";", "empty"),
        ("nowhere.dot", "neither a file nor a graph"),
    ],
)
def test_mistakes_are_named(text, words, capsys):
    with pytest.raises(InputError, match=words):
        Graph(graph_text(text), COLUMNS)
    assert not capsys.readouterr().out


@pytest.mark.parametrize("text", ["race -> U [latent] -> LSAT", 'digraph { U [observed="no"]; race -> U -> LSAT }'])
def test_a_latent_mediator_passes_the_effect_on(text):
    graph = Graph(text, COLUMNS)
    assert (graph.parents("LSAT"), graph.path(["race"], ["LSAT"])) == (("race",), ("race", "U", "LSAT"))
    graph.check_identified("LSAT", {"race"})


def test_a_latent_confounder_is_refused_only_where_it_matters():
    Graph("race, K [latent] -> LSAT, UGPA", COLUMNS).check_identified("LSAT", {"race", "UGPA"})
    with pytest.raises(InputError, match="latent cause ties 'LSAT' to its cause 'race'"):
        Graph("race -> LSAT; race <-> LSAT", COLUMNS).check_identified("LSAT", {"race"})


def test_implied_independences():
    assert list(Graph("race -> LSAT -> UGPA", COLUMNS).independences()) == [("race", "UGPA", ("LSAT",))]
    assert list(Graph("race, sex -> LSAT", COLUMNS).independences()) == [("race", "sex", ())]
    assert not list(Graph("race -> LSAT, UGPA; LSAT <-> UGPA", COLUMNS).independences())
