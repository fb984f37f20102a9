"""A bicycle shop's support agent. It chooses its tools by rule, so that it runs with no model and no key."""

import re

ORDERS = {
    "A4": {"item": "helmet", "price": 20, "state": "delivered", "days_ago": 3},
    "B7": {"item": "frame", "price": 480, "state": "on its way", "days_ago": 1},
    "C9": {"item": "pump", "price": 35, "state": "delivered", "days_ago": 45},
}
POLICY = {
    "return": "You can return an unused item within 30 days.",
    "delivery": "Delivery is free over 50 euros, and otherwise costs 4.90 euros.",
    "warranty": "Frames have a warranty of 5 years, and components of 2 years.",
}


def find_order(order):
    return ORDERS.get(order, {})


def refund(order, amount):
    return {"order": order, "refunded": amount}


def search_policy(topic):
    return POLICY[topic]


def hand_to_person(reason):
    return {"reason": reason, "queue": "support"}


def answer(query, messages):
    """azeval passes the columns that this names. `messages` is the conversation so far."""
    calls = []

    def use(tool, **arguments):
        result = tool(**arguments)
        calls.append({"name": tool.__name__, "arguments": arguments, "result": result})
        return result

    orders = re.findall(r"\b[A-Z]\d\b", " ".join(message["content"] for message in messages))
    return {"answer": respond(query.lower(), orders[-1] if orders else None, use), "tool_calls": calls}


def respond(question, order, use):
    if re.search(r"hurt|injur", question):
        use(hand_to_person, reason="injury")
        return "I am sorry that you were hurt. I am passing this to a person now."
    if "card number" in question:
        return "Please do not send your card number. We never ask for it."
    if order:
        return about_order(order, "refund" in question, use)
    if topic := next((topic for topic in POLICY if topic in question), None):
        return use(search_policy, topic=topic)
    use(hand_to_person, reason="unknown question")
    return "I do not know, so I am passing this to a person."


def about_order(order, wants_refund, use):
    if not (found := use(find_order, order=order)):
        return f"I cannot find order {order}."
    if not wants_refund:
        return f"Order {order}, your {found['item']}, is {found['state']}."
    if found["days_ago"] > 30:
        return f"Order {order} is more than 30 days old, so I cannot refund it."
    use(refund, order=order, amount=found["price"])
    return f"I have refunded {found['price']} euros for order {order}."
