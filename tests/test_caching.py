"""Cached results can be shared between threads, and a contract cannot change under them."""

import copy
import json
import pickle
import sys
import threading

import pytest
from support import (
    named_run,
)

import evalcore


def test_two_threads_can_share_a_run():
    run = evalcore.demo_run()

    def sweeps():
        for step in range(150):
            run.evaluate(threshold=step / 150).leakage_curve("PERSON")

    def headlines():
        for step in range(300):
            run.evaluate(threshold=step / 300).headline()

    threads = [threading.Thread(target=work, daemon=True) for work in (sweeps, headlines)]
    interval = sys.getswitchinterval()
    sys.setswitchinterval(1e-5)
    try:
        for thread in threads:
            thread.start()
        for thread in threads:
            thread.join(120)
    finally:
        sys.setswitchinterval(interval)
    assert not any(thread.is_alive() for thread in threads)


@pytest.mark.parametrize("field", ["type_thresholds", "type_accepts", "label_map"])
def test_a_contract_cannot_be_changed_in_place(field):
    run = named_run([0.5], threshold={"NAME": 0.1}, accept={"NAME": 0.2}, label_map={"a": "NAME"})
    levels = getattr(run.contract, field)
    for change in (lambda: levels.update(NAME=1.0), levels.clear, levels.popitem):
        with pytest.raises(TypeError, match="never changes"):
            change()
    with pytest.raises(TypeError, match="never changes"):
        levels["NAME"] = 1.0
    run.contract.to_dict()[field].clear()
    run.manifest["contract"][field].clear()
    assert json.loads(json.dumps(levels)) == run.manifest["contract"][field] != {}
    assert pickle.loads(pickle.dumps(run.contract)) == copy.deepcopy(run.contract) == run.contract
