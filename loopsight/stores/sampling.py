"""Random samples that take no longer in a large store than in a small one.

By the hash of its id, one run in 4 has a term that says so, one in 16 has a second term, and so
on. A sample is drawn from the runs that have the rarest term which leaves enough of them.
"""

from dataclasses import replace
from random import Random

from loopsight.stores.interface import Runs
from loopsight.stores.records import ListedRun, Selection
from loopsight.stores.terms import tag
from loopsight.text import digest

_THINNING = 4
_MARGIN = 1.1
"""So that chance seldom leaves too few."""
_SEED = 0


def sampling_terms(run_id: str) -> list[str]:
    number, terms, one_in = int(digest(run_id), 16) + 1, [], _THINNING
    while not number % one_in:
        terms.append(_term(one_in))
        one_in *= _THINNING
    return terms


def sample(runs: Runs, selection: Selection, most: int, *, out_of: int) -> list[ListedRun]:
    """Past `most`, each run is as likely as any. `out_of` is how many are selected, or fewer."""
    one_in = 1
    while out_of >= one_in * _THINNING * most * _MARGIN:
        one_in *= _THINNING
    ids = []
    if one_in > 1:
        ids = runs.ids(replace(selection, terms=[_term(one_in), *selection.terms]))
    if len(ids) < most:
        ids = runs.ids(selection)
    return runs.among(ids if len(ids) <= most else Random(_SEED).sample(ids, most))


def _term(one_in: int) -> str:
    return tag("one_in", str(one_in))
