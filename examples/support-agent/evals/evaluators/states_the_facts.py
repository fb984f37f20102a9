"""The share of a row's `facts` that the answer contains."""


def states_the_facts(*, response, facts):
    # Each keyword is a column of the row. Where the eval has a target, `response` is what the target said.
    return sum(fact.casefold() in response.casefold() for fact in facts) / len(facts)
