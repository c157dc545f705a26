"""How much of a gap is closed for a point and a half of accuracy, beside Fairlearn and plain column dropping?

Each split sets 30% of the rows aside for the figures. On the rest, every method fits its candidates on 70%, picks on
30% the smallest gap that costs at most 1.5 points, and fits that choice again on both parts. proxymine splits
the rows itself. Each final model is then audited, on the rows set aside, for the proxies that flag the plain one.

    python benchmarks/alternatives.py planted [--splits 20]    # is a fair model that costs nothing found?
    python benchmarks/alternatives.py adult [--learner boosted] [--splits 5]
    python benchmarks/alternatives.py compas compas-scores-two-years.csv.gz
    python benchmarks/alternatives.py german south_german_credit.csv
"""

import argparse
import time
import warnings
from functools import partial

import numpy as np
import pandas as pd
from fairlearn.preprocessing import CorrelationRemover
from fairlearn.reductions import DemographicParity, ExponentiatedGradient
from sklearn.compose import make_column_selector, make_column_transformer
from sklearn.ensemble import HistGradientBoostingClassifier
from sklearn.linear_model import LogisticRegression
from sklearn.model_selection import train_test_split
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import OneHotEncoder, StandardScaler

import proxymine
from proxymine.analyses.demo import adult_path

COMPARABLE = 0.015
FIRST_SEED = 1000
"""Lower seeds were used in development."""
LEARNERS = {
    "logistic": partial(LogisticRegression, max_iter=500),
    "boosted": partial(HistGradientBoostingClassifier, random_state=0),
}


def read(name, path):
    """The inputs, with ``group`` (1 for the side that is behind) and ``good`` (1 for the favourable outcome)."""
    frame = pd.read_csv(path or adult_path())
    if name == "adult":
        group, good = frame.sex == "Female", frame.income == ">50K"
        frame = frame.drop(columns=["sex", "race", "fnlwgt", "income"])
    elif name == "compas":
        frame = frame[
            frame.days_b_screening_arrest.between(-30, 30) & frame.race.isin(["African-American", "Caucasian"])
        ]
        group, good = frame.race == "African-American", frame.two_year_recid == 0
        frame = frame[["sex", "age", "priors_count", "c_charge_degree", *frame.filter(regex="^juv_")]]
    else:
        group, good = frame.age <= 25, frame.credit_risk == "good"
        frame = frame.drop(columns=["age", "credit_risk"])
    return frame.assign(group=group.astype(int), good=good.astype(int)).reset_index(drop=True)


def inputs(frame):
    return frame.drop(columns=["group", "good"])


def encoder(learner=None):
    """Sparse for the learner that is quicker that way."""
    levels = OneHotEncoder(handle_unknown="ignore", sparse_output=learner is LEARNERS["logistic"])
    return make_column_transformer((levels, make_column_selector(dtype_exclude="number")), remainder=StandardScaler())


def plain(learner, frame, without=()):
    kept = inputs(frame).drop(columns=list(without))
    model = make_pipeline(encoder(learner), learner()).fit(kept, frame.good)
    return lambda rows: model.predict(rows[kept.columns])


def remover(learner, frame, alpha):
    """It needs the group when it decides."""
    prepare = encoder().fit(inputs(frame))

    def matrix(rows):
        return np.column_stack([rows.group, prepare.transform(inputs(rows))])

    model = make_pipeline(CorrelationRemover(sensitive_feature_ids=[0], alpha=alpha), learner())
    model.fit(matrix(frame), frame.good)
    return lambda rows: model.predict(matrix(rows))


def reduction(learner, frame, share):
    """Each person's chance of selection, under a bound on the gap that is this share of the plain model's."""
    bound = share * judge(plain(learner, frame), frame)[0]
    larger = max(frame.group.mean(), 1 - frame.group.mean())  # Fairlearn bounds each group's distance from the mean
    pipeline, parity = make_pipeline(encoder(learner), learner()), DemographicParity(difference_bound=bound * larger)
    model = ExponentiatedGradient(pipeline, parity, sample_weight_name=f"{pipeline.steps[-1][0]}__sample_weight")
    model.fit(inputs(frame), frame.good, sensitive_features=frame.group)
    used = [(weight, model.predictors_[place]) for place, weight in model.weights_.items() if weight > 0]
    return lambda rows: sum(weight * part.predict(inputs(rows)) for weight, part in used)


def judge(decide, frame):
    """The size of the gap, and the accuracy. For a lottery, both are expectations."""
    selected = np.asarray(decide(frame), dtype=float)
    gap = selected[frame.group == 1].mean() - selected[frame.group == 0].mean()
    return abs(gap), np.where(frame.good == 1, selected, 1 - selected).mean()


def audited(decide, frame, rules=()):
    settings = {
        "ignore": "good",
        "depth": 1,
        "prediction_rows": 0,
        "max_tested": 1000,
        "max_findings": 5,
        "rules": rules,
    }
    return proxymine.audit(frame, "group", model=lambda rows: 1.0 * decide(rows), favourable="high", **settings)


def leaning(result, rules):
    """The most that one of these rules moves the chance of selection, and the number of red causes."""
    tests = (
        test
        for finding in result.findings
        if finding.text in rules
        for test in (finding.use.taken_out, finding.use.put_in)
        if test
    )
    return max((abs(test.effect.value) for test in tests), default=np.nan), sum(
        cause.flag == "red" for cause in result.causes
    )


def pick(figures, base):
    allowed = [key for key, (gap, right) in figures.items() if gap < base[0] and right >= base[1] - COMPARABLE]
    return min(allowed, key=lambda key: figures[key][0], default=None)


def by_dropping(learner, train, fitting, choosing, base):
    """Greedily, for as long as a further column helps."""
    dropped, gap = (), base[0]
    while len(others := [name for name in inputs(train) if name not in dropped]) > 1:
        figures = {name: judge(plain(learner, fitting, (*dropped, name)), choosing) for name in others}
        if (name := pick(figures, (gap, base[1]))) is None or len(dropped := (*dropped, name)) == 3:
            break
        gap = figures[name][0]
    return {"dropping up to 3 columns": plain(learner, train, dropped)}


def by_remover(learner, train, fitting, choosing, base):
    figures = {alpha: judge(remover(learner, fitting, alpha), choosing) for alpha in np.arange(1, 11) / 10}
    return {"CorrelationRemover": remover(learner, train, pick(figures, base) or 0)}


def by_reduction(learner, train, fitting, choosing, base):
    fits = {share: reduction(learner, fitting, share) for share in (0.1, 0.3, 0.5)}
    readings, final, made = {"lottery": lambda chance: chance, "majority vote": lambda chance: chance >= 0.5}, {}, {}
    for name, reading in readings.items():
        share = pick(
            {key: judge(lambda _, r=reading, f=fit: r(f(choosing)), choosing) for key, fit in fits.items()}, base
        )
        if share not in final:
            final[share] = plain(learner, train) if share is None else reduction(learner, train, share)
        made[f"ExponentiatedGradient, {name}"] = lambda rows, r=reading, f=final[share]: r(f(rows))
    return made


def by_proxymine(learner, train, *_):
    """It splits the rows itself. The time is that of the whole command, with its audits."""
    model = make_pipeline(encoder(learner), learner()).fit(inputs(train), train.good)
    result = proxymine.weigh_tradeoffs(
        train,
        "group",
        outcome="good=1",
        model=model,
        favourable=1,
        search="beam",
        depth=1,
        max_remedied=0,
        prediction_rows=0,
    )
    model = model if result.alternative is None else result.alternative
    print("  chose:", chosen(result))
    return {"proxymine": lambda rows: model.predict(inputs(rows))}


def chosen(result):
    return next((tried.change for tried in result.record.tradeoffs.alternatives if tried.chosen), "nothing")


def borrowers(random, rows):
    """Repayment follows income and arrears, which are alike in both groups. The district goes with the group."""
    group = random.random(rows) < 0.35
    frame = pd.DataFrame({"income": random.normal(50, 12, rows).round(), "arrears": random.poisson(0.8, rows)})
    frame["district"] = np.where(random.random(rows) < np.where(group, 0.75, 0.15), "port", "hills")
    log_odds = (frame.income - 50) / 12 - 0.7 * frame.arrears + 0.9
    return frame.assign(group=group.astype(int), good=(random.logistic(size=rows) < log_odds).astype(int)), log_odds


def planted_models(random):
    """Models that hold the district against people for no reason, with the settings that each needs."""
    past, log_odds = borrowers(random, 8000)
    approved = (random.logistic(size=len(past)) < log_odds - 1.6 * past.group).astype(int)
    bands = [("income", "< 45", 0), ("income", "45+", 20), ("arrears", "0", 20), ("arrears", "else", 0)]
    bands += [("district", "port", -20), ("district", "else", 0)]
    yield "learnt from biased decisions", make_pipeline(encoder(), LogisticRegression()).fit(inputs(past), approved), {}
    yield "a coarse card", pd.DataFrame(bands, columns=["attribute", "band", "points"]), {"threshold": 20}
    yield "a yes-or-no function", lambda rows: rows.income - 8 * rows.arrears - 10 * (rows.district == "port") > 39, {}


def planted(seeds):
    """How often a model is chosen that closes most of the gap on 50,000 new people."""
    results = []
    for seed in seeds:
        random = np.random.default_rng(seed)
        frame, fresh = borrowers(random, 4000)[0], borrowers(random, 50_000)[0]
        for name, model, settings in planted_models(random):
            given = {"outcome": "good=1", "favourable": "high", "depth": 1, "max_remedied": 0, "prediction_rows": 0}
            result = proxymine.weigh_tradeoffs(frame, "group", model=model, **given, **settings)
            original, found = result.record.tradeoffs.alternatives[0], result.alternative
            if found is None:
                results.append((name, False, np.nan, np.nan))
                continue
            answers = found.predict(fresh) if hasattr(found, "predict") else found(inputs(fresh))
            selected = answers >= settings.get("threshold", 1)
            gap, accuracy = judge(lambda _, selected=selected: selected, fresh)
            closed = 1 - gap / abs(result.disparity[0].gap)
            results.append((name, closed > 0.5, closed, accuracy - original.performance))
    for name, own in pd.DataFrame(results, columns=["model", "found", "closed", "gained"]).groupby("model"):
        print(
            f"{name}: found in {own.found.sum()} of {len(own)}; closes {own.closed.mean():.0%} of the gap, "
            f"and gains {100 * own.gained.mean():.1f} points of accuracy"
        )


METHODS = {"proxymine": by_proxymine, "dropping": by_dropping, "remover": by_remover, "reduction": by_reduction}


def main():
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("table", choices=["planted", "adult", "compas", "german"])
    parser.add_argument("path", nargs="?")
    parser.add_argument("--learner", choices=LEARNERS, default="logistic")
    parser.add_argument("--splits", type=int, default=5)
    parser.add_argument("--methods", nargs="+", choices=METHODS, default=METHODS)
    parser.add_argument("--seed", type=int, default=FIRST_SEED, help="the first split's seed")
    arguments = parser.parse_args()
    seeds = range(arguments.seed, arguments.seed + arguments.splits)
    if arguments.table == "planted":
        planted(seeds)
        return
    if arguments.table != "adult" and not arguments.path:
        parser.error("Only Adult is bundled. Give the table's path.")
    warnings.simplefilter("ignore", FutureWarning)
    frame, learner, rows = read(arguments.table, arguments.path), LEARNERS[arguments.learner], []
    for seed in seeds:
        train, test = train_test_split(frame, test_size=0.3, random_state=seed)
        fitting, choosing = train_test_split(train, test_size=0.3, random_state=seed)
        base, (gap, accuracy) = judge(plain(learner, fitting), choosing), judge(plain(learner, train), test)
        first = audited(original := plain(learner, train), test)
        flagged = [finding.text for finding in first.findings if finding.flag == "red"] or [
            finding.text for finding in first.findings if finding.flag != "none"
        ]
        rows.append(("the plain model", gap, gap, 0, 0, np.mean(original(test)), *leaning(first, flagged)))
        for method in arguments.methods:
            start = time.process_time()
            made = METHODS[method](learner, train, fitting, choosing, base)
            seconds = time.process_time() - start
            for name, decide in made.items():
                after = judge(decide, test)
                rows.append(
                    (
                        name,
                        gap,
                        after[0],
                        accuracy - after[1],
                        seconds,
                        np.mean(decide(test)),
                        *leaning(audited(decide, test, flagged), flagged),
                    )
                )
                print(f"  {seed}, {name}: {gap:.3f} to {after[0]:.3f}, {accuracy - after[1]:.4f} lost, {seconds:.0f} s")
    table = pd.DataFrame(rows, columns=["method", "before", "after", "lost", "seconds", "selected", "leaning", "red"])
    for name, own in table.groupby("method", sort=False):
        before = own.before.mean()
        print(
            f"{name}: closes {1 - own.after.mean() / before:.0%} (SE {(own.before - own.after).sem() / before:.0%}) of "
            f"{100 * before:.1f} points, for {100 * own.lost.mean():.2f} (SE {100 * own.lost.sem():.2f}) points of "
            f"accuracy, in {own.seconds.mean():.1f} s of CPU; selects {own.selected.mean():.1%}; flagged proxies "
            f"move {100 * own.leaning.mean():.1f} points; {own.red.mean():.1f} red causes"
        )


if __name__ == "__main__":
    main()
