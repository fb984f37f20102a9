"""The share of a row's `facts` that the answer contains."""


def grade(sample, item):
    # An agent's answer arrives under `item["sample"]`. A stored one is a column of the row.
    answer = item["sample"]["output_text"] if "sample" in item else item["response"]
    facts = item["facts"]
    return sum(fact.casefold() in answer.casefold() for fact in facts) / len(facts)
