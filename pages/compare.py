"""Which of these runs is better?"""

from evalcore.dashboard import comparison, ranking, widgets
from evalcore.dashboard.view import current

VIEWS = {
    "two": ("Two runs", comparison.show),
    "ranking": ("Rank and combine", ranking.show),
    "history": ("History", ranking.show_history),
}

titles = {name: title for name, (title, _) in VIEWS.items()}
chosen = widgets.segments("Comparison", "comparing", titles, label_visibility="collapsed")
VIEWS[chosen][1](current())
