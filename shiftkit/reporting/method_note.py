"""How the tables were made and how to read them, in words for a client."""

import re
from pathlib import Path

from shiftkit.base.text import number
from shiftkit.evaluation.tabulation.result import Tables
from shiftkit.strategies.registry import default_for

_NOTABLE_IMBALANCE = 0.02  # Standard deviations: one percentage point on a share of a half.
_MOST_NAMED = 12  # Variables: as many as a sentence can hold.
_MOST_WORDS = 3  # In a name, as in "Age of respondent".
_FOR_THE_ANALYST = re.compile(r"(?<!\w)--[a-z]|\w=|in Python|\b(?:link|estimator|learner|shiftkit)\b")
_QUOTED = re.compile('"([^"]+)"')


def method_note(tables: Tables) -> list[tuple[str, str]]:
    """Each paragraph with its heading. The page and the JSON have the workings."""
    paragraphs = [
        ("Sample", _sample(tables)),
        ("Weighting", _weighting(tables)) if tables.has_weights else ("Small areas", _SMALL_AREAS),
        ("Totals", _totals(tables)),
        ("Margin of error", _precision(tables)),
        ("Other errors", _OTHER_ERRORS),
        ("Bases", _BASES),
        ("Low bases", _low_bases(tables)),
        ("Letters", _letters(tables)),
        ("p-values", _p_values(tables)),
        ("Nets", _NETS if any(caption.nets for caption in tables.captions.values()) else ""),
        *(("Caution", caution) for caution in _cautions(tables)),
    ]
    return [(heading, text) for heading, text in paragraphs if text]


_OTHER_ERRORS = (
    "Margins of error cover the chance in who was sampled. They do not cover the wording of the questions, or ways "
    "in which those who took part differ from those who did not, beyond what the weighting corrects."
)
_BASES = (
    "Each table is based on those who answered its question. The unweighted base is their number, and the weighted "
    "base is their number after weighting. The effective base allows for the precision that unequal weights cost."
)
_SMALL_AREAS = (
    "The figures are estimates from a statistical model, which combines each area's own respondents with similar "
    "people elsewhere and with the area's population. They can miss what is particular to an area."
)
_NETS = "A net is those who gave any of several answers. They are counted under those answers too."


def _sample(tables: Tables) -> str:
    sentences = [f"The data have {tables.recipe['rows']:,} respondents."]
    if tables.base:
        sentences.append(f"The tables are about {tables.base}.")
    if tables.recipe["options"].get("where"):
        sentences.append("They were selected after the whole sample had been weighted.")
    return " ".join(sentences)


def _weighting(tables: Tables) -> str:
    weights = tables.weights
    has_own_weights = weights.shift.source.design_weights is not None
    if not weights.target.shows_target or weights.is_equal:
        if has_own_weights:
            return "The results use the weights that came with the data."
        if weights.is_equal:
            return "The results are not weighted."
        return "The results are weighted, with weights or probabilities of selection that were supplied."

    balance = weights.balance
    variables = [
        " by ".join(_short_name(tables, column) for column in variable.split("*"))
        for variable in balance["variable"].unique()
    ]
    sentences = [f"The results are weighted to match the population in {_in_a_sentence(variables)}."]
    if has_own_weights:
        sentences.append("The weighting starts from the weights that came with the data.")
    options = weights.recipe["options"]
    if options.get("within"):
        sentences.append(f"They are weighted separately for each {_short_name(tables, options['within'])}.")
    if options.get("max_weight"):
        sentences.append(f"No respondent counts more than {options['max_weight']:g} times the average.")
    if weights.dropped:
        sentences.append(f"{weights.dropped:,} of the respondents have no weight, and so count in no table.")
    imbalances = balance["gap_after"].abs()
    if imbalances.max() > _NOTABLE_IMBALANCE:
        worst = balance.loc[imbalances.idxmax()]
        sentences.append(
            f"The match is not exact. It is furthest off in {worst['variable']} ({worst['level']}), which is "
            f"{number(worst['after'], 3)} in the weighted sample and {number(worst['target'], 3)} in the population."
        )
    return " ".join(sentences)


def _short_name(tables: Tables, column: str) -> str:
    """Its wording, unless that is a whole question."""
    wording = tables.wording_of(column)
    return wording if len(wording.split()) <= _MOST_WORDS else column


def _in_a_sentence(names: list[str]) -> str:
    if len(names) > _MOST_NAMED:
        names = [*names[:_MOST_NAMED], f"{len(names) - _MOST_NAMED} more characteristics"]
    if len(names) == 1:
        return names[0]
    return f"{', '.join(names[:-1])} and {names[-1]}"


def _totals(tables: Tables) -> str:
    if tables.population is None:
        return ""
    if not tables.population.origin:
        return "Totals count the weighted respondents, not the population."
    return f"Totals are for a population of {tables.population.size:,.0f}."


def _precision(tables: Tables) -> str:
    """The margin is one that the tables have, so that it allows for the filter, the clusters and the weighting."""
    sentences = []
    frame = tables.frame
    overall = frame[frame["by"].isna()]
    shares = overall[(overall["statistic"] == "share") & (overall["rows"] == overall["rows"].max())]
    margin = ((shares["high"] - shares["low"]) / 2).max()
    if margin > 0:
        sentences.append(
            f"Percentages that rest on all {overall['rows'].max():,} respondents have a margin of error of up to "
            f"±{100 * margin:.1f} points. Margins are wider for smaller groups, and for differences."
        )
    sentences.append(f"The sheet Figures has the {tables.level * 100:g}% interval of every figure, as low and high.")
    if tables.recipe.get("clusters"):
        sentences.append("The intervals allow for respondents having been sampled in clusters.")
    if tables.has_weights and tables.recipe["options"].get("outcome_model"):
        sentences.append("A statistical model of the answers supplements the weighting.")
    return " ".join(sentences)


def _low_bases(tables: Tables) -> str:
    if not tables.has_low_bases:
        return ""
    clusters = tables.recipe.get("clusters")
    return (
        f"A figure in [square brackets] has an effective base below {tables.min_rows:g}"
        f"{', or comes from too few clusters' if clusters else ''}. Treat it as a rough guide. "
        "A p-value in square brackets comes from a table in which some groups or answers are too rare for the test."
    )


def _letters(tables: Tables) -> str:
    if tables.frame["letter"].isna().all():
        return ""
    return (
        "Each group has a letter. Letters under a figure name the groups, in the same row and under the same heading, "
        f"that it is significantly higher than, at the {(1 - tables.level) * 100:g}% level. The test allows for the "
        "number of comparisons under that heading, but not for the number of rows: in many tables, some letters will "
        "be there by chance. No letter does not mean no difference."
    )


def _p_values(tables: Tables) -> str:
    if tables.tests.empty and tables.contrasts.empty:
        return ""
    return (
        "A p-value says how often chance alone would give a difference as large as the one seen. Below "
        f"{1 - tables.level:g}, the difference is called significant. Leads and differences of percentages are in "
        "percentage points."
    )


def _cautions(tables: Tables) -> list[str]:
    """What the warnings say of the data, without the sentences on options and methods."""
    source = str(tables.recipe["source"])
    name = tables.weights.name if tables.has_weights else default_for("small-area-model")
    method = re.compile(rf"(?<![\w-]){re.escape(name.partition(':')[0].rpartition('/')[2])}(?![\w-])")
    uncovered = tables.weights.uncovered_notice if tables.has_weights else ""
    unused = _unused_columns(tables)
    cautions = []
    for warning in filter(None, [uncovered, *tables.doubts()]):
        quoted = set(_QUOTED.findall(warning))
        if quoted and quoted <= unused:
            continue
        text = _QUOTED.sub(lambda name: f'"{_short_name(tables, name[1])}"', warning.replace(source, Path(source).name))
        sentences = re.split(r"(?<=[.?]) (?=[A-Z])", text)
        kept = [each for each in sentences if not (_FOR_THE_ANALYST.search(each) or method.search(each))]
        if kept and kept[0] == sentences[0]:
            cautions.append(" ".join(kept))
    return list(dict.fromkeys(cautions))


def _unused_columns(tables: Tables) -> set[str]:
    """Those of the source that neither the tables nor the weights read."""
    if not tables.has_weights:
        return set()
    problem = tables.weights.problem
    weighed = {column for variable in tables.weights.balance["variable"] for column in variable.split("*")}
    used = {*weighed, *tables.columns, *problem.sampling_names.values(), *problem.estimator.reserved_columns()}
    return set(problem.table.columns) - used
