import random

import pytest

from azeval.reconciler.kinds.monitors.stamp import default_id
from tests.engine.sweep import FAULTS, Wire
from tests.kinds.monitors.sweep import CAUSES, SCENARIOS, trial
from tests.providers.local.rule_unknowns import SWITCHES

WRITTEN = {"first_apply": "nightly", "repointing": "nightly", "recreating": "traffic"}
TROUBLED = {switch: scenario for scenario, switch in CAUSES}


@pytest.mark.parametrize("switch", [None, *SWITCHES])
def test_a_sample_of_the_sweep(tmp_path, switch):
    rng = random.Random(str(switch))
    scenario = TROUBLED.get(switch) or rng.choice(sorted(SCENARIOS))
    route = f"PUT /api/projects/test/evaluationrules/{default_id('desk', WRITTEN[scenario])}"
    wire = Wire((route, 1), rng.choice(FAULTS))
    assert trial(tmp_path, scenario, switch, wire) == ("stopped" if switch in TROUBLED else "converged")
    assert wire.struck
