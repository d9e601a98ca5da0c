"""The figures of a texture study."""

import numpy as np

from host_tools.fusion.catalogue import AUTO, TITLES, VOLUME
from host_tools.fusion.evidence import selection_rates
from host_tools.fusion.outcomes import curve_sizes
from host_tools.fusion.scores import sensitivities, tested
from host_tools.fusion.study import Result, Study
from host_tools.reports import figures as style
from host_tools.reports.figures import Canvas, Figure
from host_tools.reports.texture_words import group_titles
from host_tools.texture import MEASURES, direction_name

# A method keeps its line in every study. There are more methods than distinct colours.
_LINES = {
    VOLUME: (style.GREY, "-"),
    "hf": (style.SKY, ":"),
    "ehf": (style.SKY, "--"),
    "ehm": (style.BLUE, "-"),
    "ehm-klt": (style.BLUE, "--"),
    "alexnet": (style.PURPLE, ":"),
    "vgg16": (style.PURPLE, "--"),
    "lasso": (style.ORANGE, "-"),
    "svm-rfe": (style.ORANGE, "--"),
    "dgufs": (style.ORANGE, ":"),
    "random-forest": (style.GREEN, "-"),
    "glcm-cnn": (style.PURPLE, "-"),
    "mg-cnn": (style.VERMILION, "--"),
    "mghm": (style.VERMILION, "-"),
    AUTO: (style.BLACK, "-"),
}


def roc_curves(study: Study) -> Figure:
    false_rates = np.linspace(0, 1, 101)
    ranked = sorted(study.nested.items(), key=lambda item: -item[1].evidence.auc.value)

    def draw(canvas: Canvas) -> None:
        curves, intervals = canvas.subplots(1, 2, width_ratios=(1.15, 1))
        curves.plot([0, 1], [0, 1], color="#D8D8D8", linewidth=0.8)
        for place, (method, result) in enumerate(ranked):
            colour, dashes = _LINES[method]
            rounds = tested(result.rounds, result.data.labels)
            mean = np.mean([sensitivities(*each, false_rates) for each in rounds], axis=0)
            line = {"color": colour, "linestyle": dashes, "zorder": 20 - place}
            curves.plot([0, *false_rates], [0, *mean], linewidth=1.1, **line)
            auc = result.evidence.auc
            intervals.plot([auc.low, auc.high], [place, place], **line)
            intervals.plot(auc.value, place, "o", color=colour)
        curves.set(xlabel="1 − specificity", ylabel="Sensitivity", xlim=(-0.01, 1), ylim=(0, 1.01))
        curves.set_aspect("equal")
        intervals.set_yticks(range(len(ranked)), [TITLES[method] for method, _ in ranked])
        intervals.set(xlabel="AUC", ylim=(len(ranked) - 0.5, -0.5))
        intervals.grid(axis="x")

    return Figure(
        "roc",
        "ROC curves under the nested protocol, averaged over the repeats (the paper's Figure 9). "
        "On the right, each method's AUC and its 95% interval, in the line of its curve.",
        draw,
        height_in=3.3,
    )


def auc_by_variables(study: Study, result: Result, suffix: str) -> Figure:
    titles, groups = group_titles(study.cohort.directions), study.cohort.everything.groups

    def draw(canvas: Canvas) -> None:
        axes = canvas.subplots()
        for index, (title, group) in enumerate(zip(titles, groups, strict=True)):
            sizes = curve_sizes(len(group) * len(MEASURES))
            spreads = [
                result.auc_of([trace.curves[index][step] for trace in result.traces])
                for step in range(len(sizes))
            ]
            mean, deviation = np.array([(each.mean, each.deviation) for each in spreads]).T
            marker = style.MARKERS[index % len(style.MARKERS)]
            (line,) = axes.plot(sizes, mean, marker=marker, label=title)
            low, high = mean - deviation, np.minimum(mean + deviation, 1)
            axes.fill_between(sizes, low, high, color=line.get_color(), alpha=0.1, linewidth=0)
        axes.set(xscale="log", xlabel="Top-ranked variables", ylabel="AUC on the test lesions")
        axes.xaxis.set_major_formatter("{x:g}")
        axes.set_xticks([size for size in (1, 2, 5, 10, 20, 50, 100) if size < axes.get_xlim()[1]])
        axes.xaxis.set_minor_formatter("")
        axes.grid(axis="y")
        canvas.legend(loc="outside right center")

    return Figure(
        f"auc_by_variables{suffix}",
        "The cubic SVM on each group's most important variables, as the forest ranks them (the "
        "paper's Figure 8). Bands span one standard deviation over the repeats.",
        draw,
    )


def selection_map(study: Study, methods: list[str]) -> Figure:
    directions, groups = study.cohort.directions, study.cohort.everything.groups
    shape = (len(directions), len(MEASURES))
    rates = [
        100 * selection_rates(study.nested[method].selections, shape[0] * shape[1]).reshape(shape)
        for method in methods
    ]

    def draw(canvas: Canvas) -> None:
        panels = canvas.subplots(1, len(methods), sharey=True, squeeze=False)[0]
        for axes, method, rate in zip(panels, methods, rates, strict=True):
            mesh = axes.pcolormesh(rate.T, vmin=0, vmax=np.max(rates))
            for group in groups[1:]:
                axes.axvline(group[0], color=style.GREY, linewidth=0.5)
            names = list(map(direction_name, directions))
            axes.set_xticks(np.arange(shape[0]) + 0.5, names, rotation=90, fontsize=5.5)
            axes.set_title(TITLES[method])
            axes.tick_params(length=0)
        names = [measure.replace("_", " ") for measure in MEASURES]
        panels[0].set_yticks(np.arange(shape[1]) + 0.5, names, fontsize=6)
        panels[0].invert_yaxis()
        canvas.colorbar(mesh, ax=panels, label="Selected in, % of splits", aspect=40, pad=0.02)

    return Figure(
        "selection",
        "How often each variable is selected. Lines part the groups of directions.",
        draw,
        height_in=4.2,
    )
