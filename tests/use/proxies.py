"""Proxies built without the search, and a short way to test one."""

import numpy as np

from proxymine.capacity.results import Capacity, Contingency, Part, Proxy, Sample
from proxymine.dataset.dataset import load_with_variables
from proxymine.harm.population import Population
from proxymine.harm.side import Side
from proxymine.models.load import load_model
from proxymine.pipeline import examine_model
from proxymine.plumbing.progress import SILENT
from proxymine.rules.bind import bind_rule
from proxymine.rules.characteristics import read_characteristics
from proxymine.rules.cover import covered
from proxymine.rules.groups import Target
from proxymine.rules.text import parse_rule
from proxymine.settings.declared import Settings
from proxymine.use.check import check_use_options
from proxymine.use.observed import Counts
from proxymine.use.people import People
from proxymine.use.summary import judge_model


def make_proxy(table, text, protected, group, link="only"):
    """The use test reads only a proxy's rule, target and parts. A part's bound is four standard errors down."""
    (characteristic,) = read_characteristics(table, [protected])
    target = Target(characteristic, next(one for one in characteristic.groups if one.name == group), link)
    rule, barred = bind_rule(parse_rule(text), table), target.barred_rows()
    parts = []
    for name in rule.columns:
        rows = covered(rule.on(name), table)
        strength = 1 - barred[rows].mean() / barred.mean()
        bound = strength - 2 / rows.sum() ** 0.5 / barred.mean()
        parts.append(
            Part(column=name, rows=int(rows.sum()), strength=strength, strength_bound=bound, significant=bound > 0)
        )
    unread = dict.fromkeys(
        ["rows", "exceptions", "strength", "strength_bound", "log_alpha", "purity", "coverage", "mutual_information"], 0
    )
    capacity = Capacity(
        protected=protected,
        group=group,
        link=link,
        conditions=rule.conditions,
        text=text,
        grade="near-deterministic",
        normalised_mutual_information=0,
        contingency=Contingency(covered_group=0, covered_others=0, uncovered_group=0, uncovered_others=0),
        sample=Sample(covered=0, exceptions=0, total=0, barred=0),
        parts=tuple(parts),
        origin="user",
        **unread,
    )
    return Proxy(capacity)


def audit(frame, rule, model, *, of=("sex", "M"), link="only", favourable="high", threshold=None, text=(), **settings):
    settings.setdefault("protected", (of[0],))
    table = load_with_variables(frame, Settings(text=text, **settings))
    scorer = load_model(model, table, Settings(favourable=favourable, threshold=threshold))
    proxy = make_proxy(table, rule, *of, link)
    result = measure(table, [proxy], scorer, **settings)
    return result.uses[proxy.capacity], result.summary


def measure(table, proxies, scorer, protected=("sex",), **settings):
    settings = Settings(**settings)
    check_use_options(table, settings)
    characteristics = read_characteristics(table, protected, settings.bands)
    everyone = People(table, id=settings.id, seed=settings.seed).shuffled
    people = [everyone[one.codes[everyone] >= 0] for one in characteristics]
    population = Population(characteristics, people, Side(everyone, np.ones(len(everyone))), settings)
    evidence, _, _ = examine_model(table.take, scorer, table, population, proxies=proxies, progress=SILENT)
    return judge_model(evidence, lambda *_: Counts())
