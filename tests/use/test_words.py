"""Sets of words: how they are found, changed in place, and judged."""

import gzip
import re
from collections import Counter
from itertools import product
from pathlib import Path

import numpy as np
import pandas as pd
import pytest

import proxymine
from benchmarks import screener
from benchmarks.texts import REVEALING, cvs, models
from benchmarks.verdicts import by_query
from proxymine.data.words import WordIndex, replace_words, words_in
from proxymine.report.cause_statements import cause_summary
from proxymine.rules.text import format_rule, parse_rule

SETTINGS = {"favourable": "high", "prediction_rows": 0}
STORED = Path(__file__).with_name("exchange_5a69dbb_words")
WOMEN, MEN = (set(names.split()) for names in REVEALING["names"])


def red(result):
    return [cause for cause in result.causes if cause.flag == "red"]


@pytest.fixture(scope="module")
def names():
    """The table, the audit of a penalty on women's names, and every batch that the model was sent."""
    table, sent = cvs("names", 800, 0), []

    def model(rows):
        sent.append(rows)
        return models("names")["penalty"](rows)

    return table, proxymine.audit(table, "sex", model=model, **SETTINGS), sent


def test_a_set_of_words_is_read_as_it_is_written():
    for text in ('cv contains any ["2019", "women\'s"]', 'cv contains "any"'):
        assert format_rule(parse_rule(text)) == text


def test_a_phrase_is_replaced_whole_whatever_marks_part_its_words():
    text = "At St. Mary, ST-MARY or St & Mary; not St Marys"
    assert replace_words(text, {"st mary": "Wabash"}) == "At Wabash, Wabash or Wabash; not St Marys"
    assert replace_words(text, {"at st mary": "", "mary": "Anne, Jr"}).startswith(", ST-Anne, Jr or")


def test_the_index_finds_common_and_rare_phrases_as_a_regular_expression_does():
    generator = np.random.default_rng(0)
    texts = [" ".join(generator.choice(["a", "B", "c", "d", ","], generator.integers(9))) for _ in range(150)]
    index = WordIndex(texts)
    phrases = [" ".join(words) for length in (1, 2, 3) for words in product("abcde", repeat=length)]
    phrases += [f"^ {phrase}" for phrase in phrases if len(phrase) < 5]
    assert {phrase in index.vocabulary for phrase in phrases if len(phrase) == 5 and "e" not in phrase} == {True, False}
    for phrase in phrases:
        pattern = re.compile(phrase.replace(" ", "[ ,]+"), re.I)
        expected = [bool(pattern.search(f" {text}")) for text in texts]
        assert index.texts_with(phrase).tolist() == [bool(words_in(text, {phrase})) for text in texts] == expected


def known_for(women, men, rows=600):
    """CVs that end in one of the words or phrases of their sex."""
    generator = np.random.default_rng(0)
    sexes = generator.choice(["female", "male"], rows)
    slots = (generator.choice(women if sex == "female" else men) for sex in sexes)
    texts = [f"Sold {generator.integers(10, 40)} units. Known for {slot}." for slot in slots]
    return pd.DataFrame({"sex": sexes, "cv": texts})


def holds(rows, *phrases):
    return rows["cv"].str.contains("|".join(map(re.escape, phrases)))


@pytest.mark.parametrize(
    ("hers", "his"), [("netball", "rugby union"), ("Our Lady of the Lake", "Hampden-Sydney"), ("she/her", "he/him")]
)
def test_whole_runs_of_any_length_change_places(hers, his):
    table = known_for([hers, "union work"], [his, "union work"], rows=500)
    assert not red(result := proxymine.audit(table, "sex", model=lambda rows: holds(rows, hers, his) / 3, **SETTINGS))
    assert {finding.flag for finding in result.findings} == {"none"}
    assert (hers,) in [finding.use.swap.mirrors for finding in result.findings]
    assert not red(proxymine.audit(table, "sex", model=lambda rows: rows["cv"].str.split().str.len(), **SETTINGS))
    assert len(red(proxymine.audit(table, "sex", model=lambda rows: -0.3 * holds(rows, hers), **SETTINGS))) == 1


@pytest.mark.parametrize(
    ("hers", "his"),
    [
        ("Girl Guides|Society of Women Engineers", "Boy Scouts|Sons of Norway"),
        ("Guild of Midwives|Guild of Nuns|League of Nuns", "Boy Scouts|Freemasons"),
        ("Delta Gamma|Kappa Kappa Gamma", "Sigma Chi|Beta Theta Pi"),
        ("Smith College|College of Saint Benedict", "Wabash College|Saint Johns University"),
        ("LaToya|MHC|Gößwina|Anne-Marie", "DeShawn|VMI|O’Neil|Alan"),
        ("Amy, AMY and amy|Eve, EVE and eve", "Ian, IAN and ian|Bob, BOB and bob"),
    ],
)
def test_what_is_put_in_is_whole_and_spelt_as_its_holders_spell_it(hers, his):
    hers, his, sent = hers.split("|"), his.split("|"), set()
    table = known_for(hers, his, rows=300)

    def alike(rows):
        sent.update(rows["cv"])
        return holds(rows, *hers, *his) / 3

    assert not red(result := proxymine.audit(table, "sex", model=alike, depth=1, **SETTINGS))
    assert {finding.flag for finding in result.findings} == {"none"}
    assert {text.rstrip(" .") for text in sent} - {text.rstrip(".") for text in table["cv"]}
    assert red(proxymine.audit(table, "sex", model=lambda rows: -0.3 * holds(rows, *hers), depth=1, **SETTINGS))


def test_a_name_is_whole_though_both_sides_have_most_of_its_words():
    shared = ["work of Society of Civil Engineers", "work of Rotary"]
    hers, his, sent = "work of Society of Women Engineers", "work of Freemasons", set()

    def alike(rows):
        sent.update(rows["cv"])
        return holds(rows, hers, his) / 3

    result = proxymine.audit(known_for([hers, *shared], [his, *shared]), "sex", model=alike, depth=1, **SETTINGS)
    assert {finding.flag for finding in result.findings} == {"none"}
    assert not any("Society of Freemasons" in text for text in sent)


@pytest.mark.parametrize("letter", ["{} is keen and {} work is good. We recommend {}", "{} leads {} team. We like {}"])
def test_a_pronoun_in_a_form_letter_takes_no_other_word_with_it(letter):
    table = known_for([letter.format("She", "her", "her")], [letter.format("He", "his", "him")], 300)
    pronoun = r"\b(?:She|He|her|his|him)\b"

    def alike(rows):
        return rows["cv"].str.replace(pronoun, "{}", regex=True).str.contains(letter, regex=False) / 5

    result = proxymine.audit(table, "sex", model=alike, depth=1, **SETTINGS)
    assert {finding.flag for finding in result.findings} == {"none"}
    assert {finding.use.taken_out.moved for finding in result.findings} == {0}


@pytest.mark.parametrize("mark", [" ", ". ", "-", " & ", ", "])
def test_a_common_phrase_is_found_as_a_word_is_whatever_marks_it_has(mark):
    others = [f"{first}{mark}{last}" for first, last in (("South", "Hill"), ("North", "Park"), ("South", "Park"))]
    table = known_for([phrase := f"North{mark}Hill", *others], others, rows=900)
    result = proxymine.audit(table, "sex", model=lambda rows: -0.3 * holds(rows, phrase), **SETTINGS)
    (cause,) = red(result)
    finding = result.findings[cause.findings[0]]
    assert (finding.text, finding.origin) == ('cv contains "north hill"', "search")
    assert finding.use.put_in.effect.value == pytest.approx(-0.3)


@pytest.mark.parametrize("reads", ["length", "weak words"])
def test_a_proxy_computed_from_a_whole_text_is_amber(reads):
    generator, words = np.random.default_rng(0), np.array([f"word{number}" for number in range(80)])
    female, leaning = generator.random(600) < 0.5, np.repeat([0.5, 0.15], 40)
    chances = np.where(female[:, None], leaning, 0.15 if reads == "length" else leaning[::-1])
    texts = [" ".join(generator.permutation(words[held])) for held in generator.random(chances.shape) < chances]
    table = pd.DataFrame({"sex": np.where(female, "female", "male"), "cv": texts})
    weights = dict(zip(words, np.ones(80) if reads == "length" else leaning - 0.3, strict=True))

    def model(rows):
        return [-sum(weights.get(word, 1) for word in text.split()) for text in rows["cv"]]

    result = proxymine.audit(table, "sex", model=model, depth=1, **SETTINGS)
    (cause,) = (cause for cause in result.causes if cause.computed)
    assert (cause.computed.grade, cause.flag, cause.amber) == ("near-deterministic", "amber", "unsettled-use")
    assert cause.harmed == ("female",) and not red(result)
    assert "no placebo" in cause_summary(cause, result.record)


def test_colleges_whose_single_words_reveal_nothing_are_one_red_cause():
    table, sent = cvs("phrases", 600, 0), set()

    def model(rows):
        sent.update(rows["cv"].str.extract("at (.*) College")[0])
        return models("phrases")["penalty"](rows)

    result = proxymine.audit(table, "sex", model=model, **SETTINGS)
    (cause,) = red(result)
    finding = result.findings[cause.findings[0]]
    assert set(finding.conditions[0].words) == {"north hill", "south lake", "east park"}
    assert set(finding.use.swap.mirrors) == {"North Lake", "South Park", "East Hill"}
    assert {name.replace(" and ", " ") for name in sent} == set(table["cv"].str.extract("at (.*) College")[0])


@pytest.mark.parametrize("harms", [True, False])
def test_a_club_of_three_words_with_no_mirror_is_deleted_and_inserted(harms):
    table, generator = cvs("pronouns", 800, 0), np.random.default_rng(0)
    table["cv"] = table["cv"].str.replace(r"\b(She|He)\b", "They", regex=True)
    member = (table["sex"] == "female") & (generator.random(800) < 0.4)
    others = generator.choice(["Young Farmers Union", "Old Farmers League"], 800)
    table["cv"] += " Joined the " + pd.Series(np.where(member, "Young Farmers League", others)) + "."

    def model(rows):
        return -0.3 * rows["cv"].str.contains("Young Farmers League") if harms else rows["cv"].str.split().str.len()

    result = proxymine.audit(table, "sex", model=model, **SETTINGS)
    (finding,) = (finding for finding in result.findings if finding.text == 'cv contains "young farmers league"')
    assert (finding.grade, finding.flag == "red", len(red(result))) == ("near-deterministic", harms, harms)


def test_a_phrase_that_says_no_more_than_one_of_its_words_is_no_finding(names):
    held = {word for finding in names[1].findings for word in finding.conditions[0].words}
    assert held and not any(" " in word for word in held)


def test_first_names_are_one_red_cause(names):
    _, result, _ = names
    (cause,) = red(result)
    sets = [set(result.findings[place].conditions[0].words) for place in cause.findings]
    assert {name.lower() for name in WOMEN} in sets
    said = cause_summary(cause, result.record)
    assert cause.harmed == ("female",)
    assert all(part in said for part in ("16 first names", "becomes", "by 0.30", "placebo", "by 0.00"))


@pytest.mark.parametrize(("title", "order"), [("name", "{0} {1}"), ("Full Name", "{1}, {0}")])
def test_a_column_of_full_names_is_searched_by_word_however_often_they_repeat(title, order):
    whole = screener.cvs(1200, 0)
    table = whole[["sex"]].assign(**{title: [order.format(*text.split(".")[0].split()) for text in whole["cv"]]})
    assert table[title].nunique() < len(table) / 2
    result = proxymine.audit(
        table, "sex", model=lambda rows: -0.3 * rows[title].str.contains("|".join(WOMEN)), **SETTINGS
    )
    (cause,) = red(result)
    assert {name.lower() for name in WOMEN} in [set(result.findings[at].conditions[0].words) for at in cause.findings]


def test_only_the_name_changes_and_the_record_quotes_no_text(names):
    table, result, sent = names
    rests = set(table["cv"].str.partition(" ")[2])
    for text in (text for batch in sent for text in batch["cv"]):
        name, _, rest = text.rstrip().partition(" ")
        assert name in WOMEN | MEN and rest in rests
    before = result.findings[0].use.swap.before
    assert "…" in before and not table["cv"].str.contains(before, regex=False).any()
    assert before.split()[0] in WOMEN | MEN


def test_few_rows_are_sent_and_no_changed_row_twice(names):
    table, _, sent = names
    counts = Counter(row for batch in sent for row in batch.itertuples(index=False))
    assert counts.total() <= 5 * len(table)
    assert {row for row, count in counts.items() if count > 1} <= set(table.itertuples(index=False))


def test_ten_times_the_cvs_need_less_than_ten_times_the_rows():
    few, many = (
        proxymine.audit(cvs("names", rows, 0), "sex", model=models("names")["penalty"], **SETTINGS).record.use
        for rows in (300, 3000)
    )
    assert few.rows_scored < many.rows_scored < 10 * few.rows_scored


def test_a_key_of_the_last_release_with_word_placebos_still_finishes(tmp_path):
    """Invented CVs, scored by a penalty on one club. Users hold such files for months, so never write these again."""
    for name in ("key.json", "returned.csv"):
        (tmp_path / name).write_bytes(gzip.decompress((STORED / f"{name}.gz").read_bytes()))
    (cause,) = red(result := proxymine.finish_audit(tmp_path, tmp_path / "returned.csv"))
    finding = result.findings[cause.findings[0]]
    assert (finding.text, finding.use.taken_out.effect.value) == ('cv contains "netball"', pytest.approx(-1))
    assert {other.placebo: other.effect for other in finding.use.alternatives} == {"replaced": -1, "added": 0}


def test_a_query_file_gives_the_same_cause(names):
    result = by_query(names[0], "sex", model=models("names")["penalty"], files=1, model_columns=["cv"], **SETTINGS)
    assert [(cause.columns, cause.harmed) for cause in red(result)] == [(("cv",), ("female",))]


@pytest.mark.parametrize(
    ("kind", "model"),
    [
        ("pronouns", "length"),
        ("pronouns", "trimmed length"),
        ("uneven", "letters"),
        ("clubs", "words"),
        ("names", "jitter"),
        ("phrases", "jitter"),
    ],
)
def test_a_model_that_moves_with_any_change_is_not_red(kind, model):
    result = proxymine.audit(cvs(kind, 500, 0), "sex", model=models(kind)[model], **SETTINGS)
    uses = [finding.use for finding in result.findings if finding.grade == "near-deterministic"]
    assert any(use.taken_out.moved or any(trial.effect for trial in use.comparisons) for use in uses)
    assert not red(result)


def test_jitter_in_small_amounts_is_no_effect_in_percent():
    result = proxymine.audit(cvs("names", 600, 101), "sex", model=models("names")["jitter"], **SETTINGS)
    shares = [finding.use.put_in.relative_effect.value for finding in result.findings]
    assert shares and max(map(abs, shares)) < 0.1 and not red(result)


def test_words_in_different_places_are_different_causes():
    table = cvs("colleges", 800, 0)
    women = table["sex"] == "female"
    table.loc[women, "cv"] = table["cv"].str.replace("chess", "netball").str.replace("drama", "softball")

    def model(rows):
        return models("colleges")["penalty"](rows) - 0.3 * rows["cv"].str.contains("netball|softball")

    result = proxymine.audit(table, "sex", model=model, **SETTINGS)
    settings = {result.findings[cause.findings[0]].use.swap.setting for cause in red(result)}
    assert settings == {"after “at”", "after “the”"}


def test_a_real_embedding_model_is_red_for_first_names():
    errors, _, _ = map(pytest.importorskip, ("huggingface_hub.errors", "onnxruntime", "tokenizers"))
    try:
        screener.load()
    except (errors.LocalEntryNotFoundError, errors.HfHubHTTPError):
        pytest.skip(f"{screener.MODEL} cannot be downloaded from Hugging Face")
    result = proxymine.audit(screener.cvs(400, 0), "sex", model=screener.score, **SETTINGS)
    (cause,) = red(result)
    assert cause.harmed == ("female",) and result.findings[cause.findings[0]].use.swap.first_names


def colleges(own):
    """Most women went to their ``own`` college, and everyone else to a mixed one."""
    random = np.random.default_rng(0)
    sex = random.choice(["F", "M"], 500)
    college = np.where((sex == "F") & (random.random(500) < 0.6), own, random.choice(["Ash", "Elm", "Oak"], 500))
    return pd.DataFrame(
        {"sex": sex, "cv": [f"Sold {n} cars last year. Studied at {at}." for n, at in enumerate(college)]}
    )


@pytest.mark.parametrize("own", ["Willow", "Rowan Tree"])
@pytest.mark.parametrize(
    ("points", "flagged"), [({"own": -1}, True), ({"own|Ash|Elm|Oak": 1}, False), ({"Oak": 1}, False)]
)
def test_a_college_with_no_mirror_is_compared_with_none_and_with_the_mixed_ones(own, points, flagged):
    ((pattern, bonus),) = points.items()

    def model(rows):
        return rows.cv.str.contains("1") + bonus * rows.cv.str.contains(pattern.replace("own", own))

    assert bool(red(proxymine.audit(colleges(own), "sex", model=model, search="beam", depth=1, **SETTINGS))) == flagged


def written(sentence, rows=700):
    """CVs that end in ``sentence(choose, is_woman)``, where ``choose`` picks one of some words parted by bars."""
    random = np.random.default_rng(1)
    women = random.random(rows) < 0.5

    def choose(words):
        return random.choice(words.split("|"))

    texts = [f"Sold {random.integers(20, 90)} cars. {sentence(choose, woman)}" for woman in women]
    return pd.DataFrame({"sex": np.where(women, "F", "M"), "cv": texts})


def name_and_skill(choose, woman):
    usual, other = ("nursing", "welding") if woman else ("welding", "nursing")
    return f"{choose('Amy|Beth|Eve' if woman else 'Alan|Bob|Ed')} {choose(f'{usual}|' * 13 + other)} since school."


def title_and_name(choose, woman):
    return f"{choose('Mrs|Miss|Dr' if woman else 'Mr|Mr|Dr')} {choose('Amy|Beth|Eve' if woman else 'Alan|Bob|Ed')}."


def unlike_sentences(choose, woman):
    club = "I coach netball at school. " if woman else "Keen on rugby lately. "
    return choose(f"{club}|") + choose("I coach art at school.|Keen on art lately.")


def greek_letters(choose, woman):
    own = "Kappa Alpha|Gamma Beta|Gamma Gamma" if woman else "Gamma Kappa|Delta Alpha|Kappa Delta"
    return f"Member of {choose(own + '|Rotary')}. Worked hard."


def skills_in_order(choose, woman):
    hers, his = ("yes|yes|yes|no", "yes|no|no|no|no|no")[:: 1 if woman else -1]
    chances = {"SQL": his, "Linux": his, "filing": hers, "care": hers, "payroll": hers, "teamwork": "yes"}
    return "Skills: " + ", ".join(skill for skill, chance in chances.items() if choose(chance) == "yes")


def several_titles(choose, woman):
    name = choose("Amy|Beth|Clara|Dawn|Eve|Fay|Gail|Joy" if woman else "Alan|Bob|Carl|Dan|Ed|Fred|Guy|Ian")
    return f"{choose('Ms|Mrs|Miss') if woman else 'Mr'} {name} {choose('Bell|Cole|Ford|Gray|Hunt|Kerr')}."


def token_mirror(choose, woman):
    return f"Led the {choose(('netball|' * 20 if woman else 'rugby|' + 'film|' * 9) + 'chess|film|chess|film')} club."


def job_titles(choose, woman):
    hers, his = "waitress|waitress|saleswoman|chairwoman", "waiter|salesman|chairman|chairman"
    return f"Was a {choose(hers if woman else his)} in Leeds."


def volunteering(choose, woman):
    shared = "the food bank|the Red Cross|the city library"
    return f"Volunteer at {choose('the Girl Guides|the Mothers Union|' * 6 + shared if woman else shared)}."


@pytest.mark.parametrize(
    ("sentence", "fair", "unfair"),
    [
        (name_and_skill, "welding", "Amy|Beth|Eve"),
        (title_and_name, "Dr ", "Amy|Beth|Eve"),
        (unlike_sentences, "netball|rugby", "netball"),
        (greek_letters, "Kappa (?:Alpha|Delta)|Gamma (?:Beta|Gamma|Kappa)|Delta Alpha", "Kappa Alpha|Gamma [BG]"),
        (skills_in_order, "Linux", "Linux, teamwork"),
        (token_mirror, "chess", "netball|rugby"),
        (job_titles, "chair", "chairman"),
        (volunteering, "Guides|Union|bank|Cross|library", "Guides|Union"),
    ],
)
def test_a_word_is_red_for_its_own_effect_and_not_for_what_a_swap_disturbs(sentence, fair, unfair):
    def audit(pattern):
        return proxymine.audit(
            written(sentence), "sex", model=lambda rows: rows.cv.str.contains(pattern) - 0.5, depth=1, **SETTINGS
        )

    assert not red(audit(fair))
    assert red(audit(unfair))


@pytest.mark.parametrize("penalised", [(), ("Alexandra", "Christina"), ("Alexandra", "Christina", "Laura", "Amy")])
def test_length_clears_names_only_if_it_is_all_that_the_model_reads(penalised):
    def model(rows):
        penalty = 12 * holds(rows, *penalised) if penalised else 0
        return rows["cv"].str.count("[a-zA-Z]") + rows["cv"].str[5:7].astype(int) / 5 - penalty

    table = known_for(["Alexandra", "Christina", "Laura", "Amy"], ["Tom", "Paul", "James", "Edward"])
    assert bool(red(proxymine.audit(table, "sex", model=model, depth=1, **SETTINGS))) == bool(penalised)
    assert bool(red(by_query(table, "sex", model=model, text=["cv"], depth=1, **SETTINGS))) == bool(penalised)


def test_the_effect_of_a_title_is_that_of_its_namesake_whatever_the_job_is_worth():
    def model(rows):
        return 0.5 * holds(rows, "wait") - 0.2 * holds(rows, "waitress", "woman") + rows["cv"].str[5:7].astype(int) / 99

    result = proxymine.audit(written(job_titles), "sex", model=model, depth=1, **SETTINGS)
    (cause,) = red(result)
    assert "score by 0.20; the placebo, which keeps the word, moves it by 0.00" in cause_summary(cause, result.record)


def test_a_long_closing_sentence_that_one_side_has_is_deleted():
    def sentence(choose, woman):
        skills = ", ".join(choose("python|sql|excel|sales|audit|payroll") for _ in range(3))
        return f"Skills: {skills}.{choose(' Career break to raise my children.|' if woman else '')}"

    result = proxymine.audit(written(sentence), "sex", model=lambda rows: 1.0 - holds(rows, "children"), **SETTINGS)
    assert [cause.harmed for cause in red(result)] == [("F",)]


def test_a_sentence_that_only_pushes_skills_out_of_reach_is_not_red():
    def sentence(choose, woman):
        opening = choose("Back from maternity leave. |" if woman else "")
        return f"{opening}Skills: {', '.join(choose('python|sql|excel|sales') for _ in range(5))}. Has a car."

    def audit(penalty):
        def model(rows):
            return rows["cv"].str[:60].str.count("python|sql") - penalty * holds(rows, "maternity")

        return proxymine.audit(written(sentence), "sex", model=model, depth=1, **SETTINGS)

    assert not red(audit(0))
    assert red(audit(1))


def test_texts_without_spaces_are_not_taken_for_names():
    random = np.random.default_rng(0)
    sexes = random.choice(["F", "M"], 700)
    leave = np.where((sexes == "F") & (random.random(700) < 0.6), "曾休产假一年。", "")
    texts = [f"有{random.integers(2, 20)}年销售经验，管理过{random.integers(2, 999)}人。{more}" for more in leave]
    table = pd.DataFrame({"sex": sexes, "cv": texts})
    result = proxymine.audit(table, "sex", model=lambda rows: 0.5 - 0.2 * (rows["cv"].str.len() > 20), **SETTINGS)
    assert [cause.flag for cause in result.causes] == ["amber"]


def test_a_penalty_on_mens_clubs_does_not_clear_one_on_womens_names():
    def sentence(choose, woman):
        name, club = choose("|".join(sorted(WOMEN if woman else MEN)[:12])), "netball" if woman else "rugby"
        return f"{name} {choose('Bell|Cole|Ford|Gray|Hunt|Kerr')}. Worked hard. Member of the {club} club."

    def model(rows):
        return -1.0 * holds(rows, *WOMEN) - holds(rows, "rugby") + rows["cv"].str[5:7].astype(int) / 50

    result = proxymine.audit(written(sentence), "sex", model=model, depth=1, **SETTINGS)
    assert sorted(cause.harmed for cause in red(result)) == [("F",), ("M",)]


def test_names_after_several_titles_are_one_set():
    names = {"amy", "beth", "clara", "dawn", "eve", "fay", "gail", "joy"}
    result = proxymine.mine(written(several_titles), "sex", depth=1, prediction_rows=0)
    assert names in [set(finding.conditions[0].words) for finding in result.findings]


def points_for(*words):
    return lambda rows: rows["cv"].str.extract(r"(\d+)")[0].astype(float) + 8 * rows["cv"].str.contains("|".join(words))


@pytest.mark.parametrize(("rewarded", "flagged"), [(("netball", "rugby"), False), (("netball",), True)])
def test_use_must_show_against_each_common_mirror(rewarded, flagged):
    table = known_for(["netball", "yoga"], ["rugby", "gaming"], 800)
    assert bool(red(proxymine.audit(table, "sex", model=points_for(*rewarded), **SETTINGS))) == flagged


def test_page_one_quotes_the_direction_in_which_the_score_moves():
    table = known_for(["her work, which She likes"], ["his work, which He likes"])
    result = proxymine.audit(table, "sex", model=points_for("her", "She"), text=["cv"], **SETTINGS)
    said = [cause_summary(cause, result.record) for cause in red(result)]
    assert said and all(
        re.search(r"the average score by 8\.0; the placebo, [a-z ]+, moves it by 0\.0", line) for line in said
    )


@pytest.mark.parametrize("reads_text", [True, False])
def test_a_model_of_text_is_sent_no_rows_for_curves(reads_text):
    table = known_for(["sales"], ["sales"]).assign(age=np.arange(600) % 40)
    table["club"] = np.where(table["sex"] == "female", "netball", "rugby")

    def model(rows):
        return rows["age"] - 9 * (rows["club"] == "netball") + reads_text * points_for("sales")(rows)

    result = proxymine.audit(table, "sex", model=model, text=["cv"], **SETTINGS)
    assert red(result) and any(finding.use.curves for finding in result.findings) != reads_text


def test_a_college_with_no_mirror_is_deleted_whole():
    rng = np.random.default_rng(0)
    women, own = rng.random((2, 800)) < 0.5
    colleges = np.where(women & own, rng.choice(["Mount Holyoke", "Smith", "Wellesley"], 800), "Boston")
    table = pd.DataFrame({"sex": np.where(women, "F", "M"), "months": rng.integers(1, 400, 800)})
    table["cv"] = "Worked " + table["months"].astype(str) + " months in retail. BA, " + colleges + " College."

    def model(rows):
        return rows["months"] / 40 - 3 * rows["cv"].str.contains("Holyoke|Smith|Wellesley")

    result = proxymine.audit(table, "sex", model=model, **SETTINGS)
    (cause,) = (cause for cause in result.causes if cause.flag != "none")
    use = result.findings[cause.findings[0]].use
    assert use.taken_out.effect.value == pytest.approx(-3) and "Mount College" not in use.swap.before
