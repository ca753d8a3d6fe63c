from pathlib import Path

from ctibp.cli.summary import print_summary
from tests.report.oracle import TABLE, TREATED, Survival
from tests.report.reading import Page, shows

MUTANT = TABLE.mut == 1


def printed(results, capsys):
    print_summary(results, Path("my trial.yaml"), Path("out"))
    return capsys.readouterr().out


def test_it_opens_as_the_page_does(asked, capsys):
    text, page = printed(asked.results, capsys), Page(asked.folder)
    question, headline, *_ = text.splitlines()
    assert question == "Question 1 of 3: overall survival" and headline in page.text
    assert all(page.text_of(f"plain-{part}") in text for part in ("overall", "declared", "certainty"))
    assert text.index("What next") < text.index("hazard ratio")
    assert "ctibp explain out\n" in text
    assert "- Pain: benefit shown (mean difference -" in text


def test_a_flagged_columns_direction_and_effects(asked, capsys):
    text, kind = printed(asked.results, capsys), Survival()
    assert "KRAS wild-type appear to benefit, and patients with KRAS mutant appear to be harmed" in text
    for title, rows in (("\nKRAS: mutant ", MUTANT), ("\nKRAS: wild-type ", ~MUTANT)):
        medians = (kind.typical(rows & arm)[0] for arm in (~TREATED, TREATED))
        assert shows(text.partition(title)[2].partition("\n")[0], rows.sum(), *medians, *kind.gain(rows))
    ratios = text.partition("- KRAS: mutant (q")[2].partition(": ")[2].partition(";")[0]
    assert shows(ratios, *kind.contrast(MUTANT), MUTANT.sum(), *kind.contrast(~MUTANT), (~MUTANT).sum())


def test_subpopulations_fit_a_narrow_terminal(asked, capsys):
    lines = printed(asked.results, capsys).partition("Median (months)\n")[2].partition("\n\n")[0].splitlines()
    rows = MUTANT & ~TREATED
    assert shows(lines[1].partition("(")[0], rows.sum(), TABLE.died[rows].sum(), Survival().mean(rows)[0])
    assert len(lines) == 6 and max(map(len, lines)) <= 80


def test_no_finding(featureless, capsys):
    text, table = printed(featureless, capsys), featureless.analysis.biomarkers
    assert "no proof of a uniform effect" in text
    assert "ctibp calibrate 'my trial.yaml' --out out/calibration\n" in text
    assert text.partition("Closest: ")[2].split()[0] in set(table.nsmallest(5, "predictive_p").column)


def test_no_markup_and_no_control_codes(hostile_results, capsys, monkeypatch):
    monkeypatch.setenv("FORCE_COLOR", "1")
    text = printed(hostile_results, capsys)
    assert "[/red]" in text
    assert "\x1b" not in text
