"""The Compare page shows which of several runs is better."""

from evalcore.dashboard import comparison, widgets
from evalcore.dashboard.view import current

PANES = {
    "two": ("Two runs", comparison.show_two_runs),
    "ranking": ("Ranking", comparison.show_ranking),
    "history": ("History", comparison.show_history),
}

widgets.show_chosen_pane("Comparison", "comparing", PANES, current())
