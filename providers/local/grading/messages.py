"""Messages in the format that evaluators read: a role, and content that is text or a list of parts."""

from azeval.providers.local.store import Json

_TEXT_PARTS = ("text", "input_text", "output_text")


def parts_of(message: Json) -> list[Json]:
    content = message.get("content")
    if isinstance(content, str):
        return [{"type": "text", "text": content}]
    return [part for part in content if isinstance(part, dict)] if isinstance(content, list) else []


def is_text(part: Json) -> bool:
    return part.get("type") in _TEXT_PARTS and isinstance(part.get("text"), str)


def text_of(messages: list[Json], role: str) -> str:
    parts = [part for message in messages if message.get("role") == role for part in parts_of(message)]
    return "\n".join(part["text"] for part in parts if is_text(part))


def turns_of(messages: list[Json]) -> list[tuple[list[Json], list[Json]]]:
    """Each answer in a conversation, after all that was said before it."""
    asked = [index for index, message in enumerate(messages) if message.get("role") == "user"]
    return [
        (messages[: start + 1], messages[start + 1 : end])
        for start, end in zip(asked, [*asked[1:], len(messages)], strict=False)
        if end > start + 1
    ]


def sample_of(output: list[Json], tools: list[Json]) -> Json:
    """What `{{sample.*}}` reads of an answer."""
    return {
        "output_text": text_of(output, "assistant"),
        "output_items": output,
        "tool_calls": [part for message in output for part in parts_of(message) if part.get("type") == "tool_call"],
        "tool_definitions": tools,
    }
