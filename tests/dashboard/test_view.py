"""The dashboard's own cache of slow results."""

from dataclasses import replace

from evalcore.core.scope import Scope


def test_a_cached_result_is_reused_only_for_the_settings_that_it_depends_on(visit):
    view = visit("run").app.session_state["view"]
    stricter = replace(view, evaluation=view.evaluate_with(view.contract.replace(threshold=0.5)))
    filtered = replace(view, evaluation=view.run.evaluate(scope=Scope(languages=("ja",))))
    other_run = visit("run", run="demo-v1").app.session_state["view"]
    views = [view, view, stricter, filtered, other_run]

    def results(method):
        numbers = iter(range(len(views)))
        return [getattr(each, method)("test", lambda: next(numbers)) for each in views]

    assert results("cached") == [0, 0, 1, 2, 3]
    assert results("cached_across_contracts") == [0, 0, 0, 1, 2]
