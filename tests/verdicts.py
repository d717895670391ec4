"""Read the statuses and the doubt from a verdict or a tuning."""

import evalcore


def statuses(run, *rules, **more):
    return {
        (r["rule"], r["slice"]): r["status"]
        for r in evalcore.gate(run, *rules, **more).to_dict()["rules"]
    }


def doubt(result):
    (said,) = {rule["doubt"] for rule in result.to_dict()["rules"]} - {None}
    assert said in " ".join(result.summary().to_text().split())
    return said
