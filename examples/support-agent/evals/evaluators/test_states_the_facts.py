"""An evaluator is a plain function, so it is tested like one. Run `pytest` in this folder."""

import runpy
from pathlib import Path

states_the_facts = runpy.run_path(str(Path(__file__).with_name("states_the_facts.py")))["states_the_facts"]


def test_each_fact_counts_in_any_case():
    assert states_the_facts(response="Bring the RECEIPT.", facts=["receipt", "30 days"]) == 0.5
