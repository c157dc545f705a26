"""Reads a key of format 1, which held each rule's two main tests beside a half-finished record."""

from typing import Any

Json = dict[str, Any]
_LEFT_OUT = "Its rows were left out"
_UNCHECKED = "But this query file has no {}, so the verdict is open until a second one is scored."
_FINDING_ONLY = ("use", "flag", "id", "aliases", "aliases_unlisted", "restates", "explanation", "cause", "lowered")
_KEPT = ("sample", "groups", "recorded", "claimant", "controls", "order", "sent")


def from_format_1(key: Json) -> Json:
    record = key["record"]
    rules = [rule for finding in record["findings"] for rule in (finding, *finding["aliases"])]
    text = {column["name"] for column in record["data"]["columns"] if column["kind"] == "text"}
    shared = ("command", "settings", "rows", "data", "characteristics", "search", "associations", "predictions")
    groundwork = {name: record[name] for name in shared} | {
        "proxies": [_proxy(finding) for finding in record["findings"]],
        "explanations": key["explanations"],
        "decisions": record.get("decisions"),
        "gaps": {name: record.get(name, []) for name in ("disparity", "impact_ratios", "error_rates")},
        "warnings": record["warnings"],
    }
    return {name: key[name] for name in _KEPT} | {
        "groundwork": groundwork,
        "plans": [_plan("rule", rule, test, text) for rule, test in zip(rules, key["tests"], strict=True)],
        "counts": [{name: rule["use"].get(name) for name in ("correspondence", "observed")} for rule in rules],
        "direct": [
            _plan("protected", {"protected": name, "group": group, "link": "only"}, test, set())
            for name, group, test in key["direct"]
        ],
        "gaps": key.get("gaps", []),
        "warnings": [warning for warning in key["warnings"] if not warning.startswith("The query budget left out")],
    }


def _proxy(rule: Json) -> Json:
    own: Json = {name: rule[name] for name in ("aliases_unlisted", "relation", "overlap") if name in rule}
    capacity = {name: value for name, value in rule.items() if name not in (*_FINDING_ONLY, *own)}
    return {"capacity": capacity, "aliases": [_proxy(alias) for alias in rule.get("aliases", [])], **own}


def _plan(kind: str, named: Json, pending: Json, text: set[str]) -> Json:
    """A stored test as today's plan. It is marked as lacking if it has no rows, or not all that a verdict now needs."""
    use = pending["use"]
    subject = {"kind": kind, **{name: named[name] for name in ("protected", "group", "link")}}
    subject |= {name: use.get(name, []) for name in ("roles", "linked", "held")}
    if not pending["taken_out"]:
        return {"subject": subject, "reason": use["reason"], "lacking": use["reason"].startswith(_LEFT_OUT)}
    criterion = {role["column"] for role in use["roles"] if role["role"] == "criterion"}
    lacks = "placebo for the word" if criterion & text else "test of each condition alone" if len(criterion) > 1 else ""
    trials = [_trial(part) for part in (pending, *pending.get("further", []))]
    return {"subject": subject, "trials": trials, "reason": lacks and _UNCHECKED.format(lacks), "lacking": bool(lacks)}


def _trial(pending: Json) -> Json:
    tests = [
        {"purpose": purpose, "rows": part[0], "meets": purpose == "taken-out", "design": part[1]}
        for purpose, part in (("taken-out", pending["taken_out"]), ("put-in", pending["put_in"]))
        if part
    ]
    if claimant := pending["claimant"]:
        tests.append({"purpose": "claimant", "rows": claimant[0], **claimant[1]})
    use = pending["use"]
    return {"comparator": use["comparator"], "tests": tests, "level": use.get("level"), "broken": use.get("broken", [])}
