"""The descriptions of the arguments that public functions share, and how they get into each docstring."""

import inspect
import re
from collections.abc import Callable
from typing import Any, TypeVar

T = TypeVar("T", bound=Callable[..., Any])

_SHARED = """\
X : frame, array or table
    The source: the rows that you have. A pandas, polars or Dask frame, any frame that offers Arrow's stream
    interface, an array, a sparse matrix, or what `shiftkit.scan` returns.
y : str or array-like
    The label: the name of a column of `X`, or one value a row.
target : Moments, Sample, Selection, AllRows or None
    What is known of the population that the rows should stand for. With None, the rows and their design weights
    are taken as they are.
weights : str or WeightEstimator
    The method that finds the weights, as a spec such as "auto" or "moment-matching". Weights that came with the
    rows go in `sample_weight`.
sample_weight : str or array-like, optional
    Design weights: the name of a column, or one value a row.
strata : str or array-like, optional
    The stratum in which each row was drawn.
clusters : str or array-like, optional
    The cluster (primary sampling unit) with which each row was drawn.
fpc : str or array-like, optional
    For the finite population correction: how many clusters, or rows, each row's stratum has in the population.
features : str or list of str, optional
    The only columns to weigh and train on. By default, all that play no other part.
columns : str or list of str, optional
    Another name for `features`.
ignore : str or list of str, optional
    Columns that are no features.
categorical : str or list of str, optional
    Columns to take as categories, although they look like numbers or ids.
dates : str, list of str or dict, optional
    Columns to use as dates. A dict maps each to its format, as in ``{"day": "%d/%m/%Y"}``.
text : str or list of str, optional
    Columns of free text, whose words become features.
missing : scalar, list or dict, optional
    Codes that stand for a missing value in every column of data, or a dict of each column's codes, as in
    ``{"age": [998, 999]}``.
recode : dict, optional
    For each column, its new levels and the old ones that each takes in, as in
    ``{"educ": {"Degree": ["BA", "Postgrad"]}}``; or the bands to cut its numbers into, as in
    ``{"age": ["18-34", "35-64", "65+"]}``. It applies to the source, the target's rows and the published figures.
within : str, optional
    A column, such as a wave or a country, each of whose levels is weighted to the target on its own.
trim : float, optional
    A cap on importance (the weight before any design weight), as a multiple of its mean. Above 1.
max_weight : float, optional
    A cap on the final weight, design weight included, as a multiple of the mean weight. Above 1.
outcome_model : str, estimator or None
    A learner that predicts the outcome from the features, to correct what the weights leave against target rows
    (the doubly robust estimate). "auto" is the default learner for that, and None the weights alone.
variance : {"linearised", "jackknife", "bootstrap"}
    How standard errors are found. The last two fit the weights anew in each replicate.
replicate_count : int, optional
    The most replicates for those two. Left out, 250, or 50 for a long table or against target rows.
replicate_weights : str, list of str or table, optional
    Replicate weights that came with the rows: names of columns, as in ``"repwt*"``, or a column for each replicate.
replicate_scale : float or sequence of float, optional
    What the replicates' squared deviations are multiplied by. Left out, the jackknife's factor or the bootstrap's,
    whichever they look like.
replicate_centre : {"mean", "full"}, optional
    What the replicates' deviations are from: their own mean (the default), or the full sample's figure, as with
    ``mse=TRUE`` in R.
level : float
    The confidence level of the intervals.
random_state : int, RandomState, Generator or None
    The seed of everything that is drawn at random. The same seed gives the same result.
n_jobs : int, optional
    How many tasks run at once; -1 uses every core. It does not change the result.
"""
_HEADING = "Parameters\n----------\n"
_AFTER_THE_TEXT = re.compile(r"^(?:[A-Z][A-Za-z ]+\n-{3,}$|>>> )", re.MULTILINE)
_NEXT_SECTION = re.compile(r"^[A-Z][A-Za-z ]+\n-{3,}$|(?<=\n\n)>>> ", re.MULTILINE)


def described(function: T) -> T:
    """Add to the numpydoc docstring of a function or class each shared argument that it takes and does not describe."""
    if not function.__doc__:
        return function
    before, section, after = _around_parameters(inspect.cleandoc(function.__doc__))
    entries = _entries(section)
    own = {name for entry in entries for name in _names_in(entry)}
    names = list(inspect.signature(function).parameters)
    entries += [_DESCRIPTIONS[name] for name in names if name in _DESCRIPTIONS and name not in own]
    if entries:
        positions = {name: at for at, name in enumerate(names)}
        entries.sort(key=lambda entry: positions.get(_names_in(entry)[0], len(names)))
        parameters = _HEADING + "\n".join(entries)
        function.__doc__ = "\n\n".join(part.strip() for part in (before, parameters, after) if part.strip())
    return function


def _around_parameters(docstring: str) -> tuple[str, str, str]:
    """The text before the section Parameters, that section's entries, and the text after it."""
    before, heading, rest = docstring.partition(_HEADING)
    if heading:
        following = _NEXT_SECTION.search(rest)
        end = following.start() if following else len(rest)
        return before, rest[:end], rest[end:]
    following = _AFTER_THE_TEXT.search(docstring)
    end = following.start() if following else len(docstring)
    return docstring[:end], "", docstring[end:]


def _entries(section: str) -> list[str]:
    """An entry starts at each line that is not indented."""
    return [entry.rstrip() for entry in re.split(r"\n(?=\S)", section.strip()) if entry]


def _names_in(entry: str) -> list[str]:
    """One entry may describe several arguments, as in `low, high : float`."""
    names = re.split("[:\n]", entry)[0]
    return [name.strip(" *") for name in names.split(",")]


_DESCRIPTIONS = {_names_in(entry)[0]: entry for entry in _entries(_SHARED)}
