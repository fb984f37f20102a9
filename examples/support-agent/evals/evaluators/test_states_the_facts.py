"""An evaluator is a plain function, so it is tested like one. Run `pytest` in this folder."""

import runpy
from pathlib import Path

grade = runpy.run_path(str(Path(__file__).with_name("states_the_facts.py")))["grade"]


def test_each_fact_counts_in_any_case():
    row = {"response": "Bring the RECEIPT.", "facts": ["receipt", "30 days"]}
    assert grade({}, row) == 0.5


def test_the_agents_answer_is_graded_before_a_stored_one():
    row = {"response": "Within 30 days.", "facts": ["30 days"]}
    assert grade({}, row) == 1
    assert grade({}, row | {"sample": {"output_text": ""}}) == 0
