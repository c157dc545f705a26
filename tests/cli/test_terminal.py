from proxymine.cli import terminal


def test_a_long_step_in_a_log_gives_its_count_and_the_time_left(monkeypatch, capsys):
    clock = [0]
    monkeypatch.setattr(terminal, "monotonic", lambda: clock[0])
    with terminal.bars() as progress, progress.step("Scoring the table", 1200) as advance:
        for clock[0] in range(20, 121, 20):
            advance(200)
    assert capsys.readouterr().err.splitlines() == [
        "Scoring the table ...",
        "Scoring the table: 400 of 1,200, about 0:01:20 left",
        "Scoring the table: 800 of 1,200, about 0:00:40 left",
    ]
