"""The tables of a texture study. Their captions name the paper's tables that they stand for."""

from collections import Counter
from collections.abc import Sequence

import numpy as np

from host_tools.fusion.catalogue import ADAPTIVE, AUTO, TITLES, VOLUME
from host_tools.fusion.choice import Choice
from host_tools.fusion.evidence import selection_rates
from host_tools.fusion.outcomes import SELECTING, Stage
from host_tools.fusion.study import Result, Spread, Study
from host_tools.reports.tables import Cell, Column, Table
from host_tools.reports.texture_words import group_titles
from host_tools.texture import MEASURES, column_names

_N_FAVOURITES = 12


def comparison(study: Study) -> Table:
    volume = study.nested[VOLUME].evidence
    rows: list[list[Cell]] = []
    bold = []
    for method, result in study.nested.items():
        bold += [len(rows)] if method == study.best else []
        gain = None if method == VOLUME else result.evidence.gain_over(volume)
        suffix = ", nested" if method in study.paper else ""
        rows.append([TITLES[method] + suffix, result.evidence.auc, *_other_scores(result), gain])
        if leaky := study.paper.get(method):
            title = f"{TITLES[method]}, paper's protocol"
            rows.append([title, leaky.scores["auc"].mean, *_other_scores(leaky), None])
    titles = ("Method", "AUC", "SD", "Accuracy", "Sensitivity", "Specificity")
    return Table(
        "comparison",
        "The methods on held-out patients (the paper's Table 8). Each score is a mean over the "
        "repeats, and SD is the AUC's deviation among them. Intervals are 95%, by a bootstrap of "
        "the patients that holds the fitted models fixed, and so run somewhat narrow.",
        [*map(Column, titles), Column("AUC over volume", "+.3f")],
        rows,
        bold,
    )


def differences(study: Study) -> Table:
    leaders = [name for name in (*ADAPTIVE, AUTO) if name in study.nested] or [study.best]
    columns = [Column("Against")]
    for leader in map(TITLES.__getitem__, leaders):
        columns += [Column("ΔAUC", "+.3f", leader), Column("Wilcoxon p", ".2g", leader)]
    rows = []
    for method, result in study.nested.items():
        row: list[Cell] = [TITLES[method]]
        for leader in leaders:
            own, other = study.nested[leader].evidence, result.evidence
            row += [None] * 2 if leader == method else [own.gain_over(other), own.wilcoxon_p(other)]
        rows.append(row)
    return Table(
        "differences",
        "Each column's method less each row's, under the nested protocol (the paper's Table 9). "
        "Intervals are 95%, by a paired bootstrap of the patients. The signed-rank test compares "
        "how well the two rank each patient's lesions, and is not adjusted for the number of "
        "tests. metrics.json has every pair.",
        columns,
        rows,
    )


def groups_alone(study: Study, results: dict[str, Result], suffix: str) -> Table:
    columns = [Column("Group"), Column("Directions")]
    titles, groups = group_titles(study.cohort.directions), study.cohort.everything.groups
    rows: list[list[Cell]] = [[t, len(group)] for t, group in zip(titles, groups, strict=True)]
    for method, result in results.items():
        title = TITLES[method]
        columns += [Column("AUC", group=title), Column("SD", group=title)]
        columns.append(Column("Baseline in", ".0%", title))
        for index, row in enumerate(rows):
            spread = _auc(result, [trace.groups[index] for trace in result.traces])
            first = np.mean([trace.order[0] == index for trace in result.traces])
            row += [spread.mean, spread.deviation, float(first)]
    return Table(
        f"groups{suffix}",
        "Each group alone, and the share of the splits in which it was the best and so became the "
        "baseline (the paper's Table 4).",
        columns,
        rows,
    )


def group_parts(study: Study, result: Result, suffix: str) -> Table:
    rows: list[list[Cell]] = []
    for index, title in enumerate(group_titles(study.cohort.directions)):
        stages = [trace.groups[index] for trace in result.traces]
        size = len(study.cohort.everything.groups[index]) * len(MEASURES)
        rows.append([title, size, _size(stages), size - _size(stages), *_both_aucs(result, stages)])
    return Table(
        f"mghm_parts{suffix}",
        "How forward selection divides each group's variables, on average over the splits (the "
        "paper's Table 5).",
        [
            Column("Group"),
            *(Column(title, ".1f", "Variables") for title in ("All", "Selected", "Complement")),
            *_AUC_COLUMNS,
        ],
        rows,
    )


def levels(method: str, result: Result, suffix: str) -> Table:
    orders = [trace.order for trace in result.traces]
    rows: list[list[Cell]] = []
    before = 0.0
    for level in range(len(result.traces[0].levels)):
        stages = [trace.levels[level] for trace in result.traces]
        is_group = level < len(orders[0])
        group, count = Counter(order[level if is_group else 0] for order in orders).most_common()[0]
        step = "Baseline" if level == 0 else "Next group" if is_group else "Baseline's complement"
        source = f"G{group + 1} ({count / len(orders):.0%})"
        size = _size(stages)
        rows.append([f"L{level + 1}", step, source, size - before, size])
        rows[-1] += _both_aucs(result, stages)
        before = size
    unit, number = ("Variables", 6) if method == "mghm" else ("Matrices", 7)
    caption = f"{TITLES[method]} level by level, on average (the paper's Table {number})."
    if method == "mg-cnn" and not suffix:
        caption += (
            " These networks learnt from two thirds of each training half and were chosen on the "
            "rest. The final one is then trained again on the whole half."
        )
    return Table(
        f"{method.replace('-', '_')}_levels{suffix}",
        caption,
        [
            *map(Column, ("Level", "Candidates", "Most often")),
            *(Column(title, ".1f", unit) for title in ("Added", "In all")),
            *_AUC_COLUMNS,
        ],
        rows,
    )


def stabilities(study: Study) -> Table:
    rows: list[list[Cell]] = []
    for method, result in study.nested.items():
        if method in SELECTING:
            sizes = [len(each) for each in result.selections]
            rows.append([TITLES[method], float(np.mean(sizes)), min(sizes), max(sizes)])
            rows[-1].append(result.stability)
    return Table(
        "stability",
        "How alike the selections of different splits are. Nogueira's index is 1 when all agree, "
        "and about 0 when they agree no more than by chance.",
        [
            Column("Method"),
            *(Column(title, ".1f", "Variables") for title in ("Mean", "Least", "Most")),
            Column("Stability", ".2f"),
        ],
        rows,
    )


def favourites(study: Study, method: str) -> Table:
    names = column_names(study.cohort.directions)
    rates = selection_rates(study.nested[method].selections, len(names))
    top = np.argsort(-rates, kind="stable")[:_N_FAVOURITES]
    return Table(
        "variables",
        f"The variables that {TITLES[method]} selects most often.",
        [Column("Variable"), Column("Selected in", ".0%")],
        [[names[index], float(rates[index])] for index in top if rates[index]],
    )


def choices(result: Result) -> Table:
    rows: list[list[Cell]] = []
    for method, title in TITLES.items():
        shares = np.array([outcome.shares.get(method, 0.0) for outcome in result.outcomes])
        if shares.any():
            rows.append([title, float(np.mean(shares > 0)), float(shares.mean())])
    return Table(
        "automatic_choice",
        "What the automatic choice took, in each training set, from the fast methods.",
        [Column("Method"), Column("Chosen in", ".0%"), Column("Mean share", ".0%")],
        rows,
    )


def candidates(choice: Choice) -> Table:
    shares = {member.method: member.share for member in choice.members}
    return Table(
        "candidates",
        "These AUCs guided the fit and so flatter it. 'palpa texture study' gives a fair one.",
        [Column("Method"), Column("Cross-validated AUC"), Column("Share in the model", ".0%")],
        [[TITLES[method], auc, shares.get(method)] for method, auc in choice.aucs.items()],
    )


_AUC_COLUMNS = [Column(title, group="AUC") for title in ("In selection", "Test", "SD")]


def _other_scores(result: Result) -> list[Cell]:
    means = [result.scores[name].mean for name in ("accuracy", "sensitivity", "specificity")]
    return [result.scores["auc"].deviation, *means]


def _size(stages: Sequence[Stage]) -> float:
    return float(np.mean([len(stage.members) for stage in stages]))


def _auc(result: Result, stages: Sequence[Stage]) -> Spread:
    return result.auc_of([stage.logits for stage in stages])


def _both_aucs(result: Result, stages: Sequence[Stage]) -> list[Cell]:
    test = _auc(result, stages)
    return [float(np.mean([stage.selection_auc for stage in stages])), test.mean, test.deviation]
