"""A number as a spreadsheet shows it under a format code, such as `0.0%` or `d mmm yyyy`.

The result never depends on the machine: separators and names are English, and dates that follow the viewer's regional
settings are ISO dates. A code that is not understood raises ValueError, and is never guessed at.
"""

import re
from datetime import datetime, timedelta
from decimal import ROUND_HALF_UP, Context, Decimal
from functools import lru_cache

from openpyxl.styles.numbers import BUILTIN_FORMATS
from openpyxl.utils.datetime import WINDOWS_EPOCH

_ISO_DATE = "yyyy-mm-dd"
BUILT_IN = BUILTIN_FORMATS | {
    14: _ISO_DATE,
    22: f"{_ISO_DATE} hh:mm",
    44: '_("$"* #,##0.00_);_("$"* \\(#,##0.00\\);_("$"* "-"??_);_(@_)',  # openpyxl's has no semicolons
    47: "mm:ss.0",
}
_SYSTEM_FORMATS = {
    "[$-f800]": _ISO_DATE,
    "[$-x-sysdate]": _ISO_DATE,
    "[$-f400]": "hh:mm:ss",
    "[$-x-systime]": "hh:mm:ss",
}
_MONTHS = "January February March April May June July August September October November December".split()  # noqa: SIM905
_DAYS = "Monday Tuesday Wednesday Thursday Friday Saturday Sunday".split()  # noqa: SIM905
_LONGEST_CODE = 255
_EXACT = Context(prec=1000, rounding=ROUND_HALF_UP)

_TOKEN = re.compile(r'"[^"]*"|[\\_*].|\[[^\]]*\]|general|am/pm|e[+-]0+|y+|m+|d+|h+|s+(?:\.0+)?|.', re.I | re.S)
_DATE_TOKEN = re.compile(r"y+|m+|d+|h+|s+(\.0+)?|am/pm|\[(h+|m+|s+)\]", re.I)
_COLOUR = re.compile(r"\[(black|blue|cyan|green|magenta|red|white|yellow|color ?\d+)\]", re.I)
_CURRENCY_AND_LOCALE = re.compile(r"\[\$([^-\]]*)(?:-([0-9a-f]{1,4}|[a-z]{2,3}(?:-[a-z]+)+))?\]", re.I)
_ENGLISH = re.compile(r"[0-9a-f]?[048c]09|en-.*", re.I)
_DIGITS = ("0", "#", "?")


def shown(number: float, code: str, epoch: datetime) -> str:
    value = Decimal(f"{number:.15g}")  # a spreadsheet keeps 15 digits, so 0.1 + 0.2 shows as 0.3
    if not value.is_finite() or len(code) > _LONGEST_CODE:
        raise ValueError(code)
    sections = _sections(code)
    if value < 0 and len(sections) > 1:
        tokens, value = sections[1], -value
    else:
        tokens = sections[2 if value == 0 and len(sections) > 2 else 0]
    if any(_DATE_TOKEN.fullmatch(token) for token in tokens):
        return _date(Decimal(repr(number)), tokens, epoch).strip()
    return _number(value, tokens)


@lru_cache
def _sections(code: str) -> list[list[str]]:
    """The tokens for positive numbers, then for negative ones and for zero if the code sets those apart."""
    code = next((plain for mark, plain in _SYSTEM_FORMATS.items() if code.lower().startswith(mark)), code)
    sections: list[list[str]] = [[]]
    for token in _TOKEN.findall(code or "General"):
        if token.startswith(("[<", "[>", "[=")):
            raise ValueError("a condition, which changes what each section is for")
        if token == ";":
            sections.append([])
        else:
            sections[-1].append(token)
    return [tokens for tokens in sections if "@" not in tokens] or [["General"]]


def _literal(token: str) -> str:
    if token[0] == '"':
        return token[1:-1]
    if token[0] == "\\":
        return token[1:]
    if token[0] in "_*" or _COLOUR.fullmatch(token):  # padding and colour are not text
        return ""
    if currency := _CURRENCY_AND_LOCALE.fullmatch(token):
        return currency[1]
    if len(token) > 1 or (token.isascii() and token.isalpha()):
        raise ValueError(token)
    return token


def _number(value: Decimal, tokens: list[str]) -> str:
    sign, value = "-" if value < 0 else "", abs(value)
    places = [index for index, token in enumerate(tokens) if token in _DIGITS]
    if not places:
        if "%" in tokens:
            raise ValueError("a percentage with no digits")
        general = f"{value.normalize():f}" if not value or -10 < value.adjusted() < 21 else f"{value.normalize():E}"
        return sign + "".join(general if token.lower() == "general" else _literal(token) for token in tokens).strip()
    if "/" in tokens[places[0] : places[-1] + 2]:
        raise ValueError("a fraction")
    locales = (token[3:-1] for token in tokens if token.startswith("[$-"))
    if not all(map(_ENGLISH.fullmatch, locales)) and {".", ","}.intersection(tokens):
        raise ValueError("separators of another language")
    start = places[0] - (tokens[places[0] - 1 : places[0]] == ["."])
    end = places[-1] + 1 + (tokens[places[-1] + 1 : places[-1] + 2] == ["."])
    value = value.scaleb(2 * tokens.count("%"))
    while tokens[end : end + 1] == [","]:  # each comma after the digits divides by a thousand
        value, tokens = value.scaleb(-3), tokens[:end] + tokens[end + 1 :]
    pattern, after = tokens[start:end], tokens[end:]
    point = pattern.index(".") if "." in pattern else len(pattern)
    whole, decimals = pattern[:point], pattern[point + 1 :]
    if not set(decimals) <= set(_DIGITS):
        raise ValueError("text among the decimals")
    step, exponent = Decimal(1).scaleb(-len(decimals)), ""
    if after and re.fullmatch(r"[eE][+-]0+", after[0]):
        if whole != ["0"]:
            raise ValueError("engineering notation")
        mark, *after = after
        power = Context(len(decimals) + 1, ROUND_HALF_UP).plus(value).adjusted() if value else 0
        power_sign = "-" if power < 0 else mark[1].strip("-")
        value, exponent = value.scaleb(-power), f"{mark[0]}{power_sign}{abs(power):0{len(mark) - 2}}"
    value = value.quantize(step, context=_EXACT)
    digits, _, fraction = f"{value:f}".partition(".")
    fraction = fraction.rstrip("0").ljust("".join(decimals).rfind("0") + 1, "0")
    body = _whole_part(digits.lstrip("0"), whole) + ("." if "." in pattern else "") + fraction + exponent
    text = "".join([*map(_literal, tokens[:start]), body, *map(_literal, after)]).strip()
    return sign + text if value else text


def _whole_part(digits: str, pattern: list[str]) -> str:
    """Fills the pattern from the right, so that `000-0000` works as well as `#,##0`."""
    parts = []
    for token in reversed(pattern):
        if token in _DIGITS:
            parts.append(digits[-1:] or ("0" if token == "0" else ""))
            digits = digits[:-1]
        elif token != ",":
            parts.append(_literal(token))
    text = digits + "".join(reversed(parts))
    return re.sub(r"(?<=\d)(?=(\d{3})+$)", ",", text) if "," in pattern else text


def _date(days: Decimal, tokens: list[str], epoch: datetime) -> str:
    if days < 0 or any(token in _DIGITS for token in tokens):
        raise ValueError("a date before the first, or a number among its parts")
    fields = [token.lower() for token in tokens if _DATE_TOKEN.fullmatch(token)]
    decimals = max(len(field.partition(".")[2]) for field in fields)
    seconds = (days * 86400).quantize(Decimal(1).scaleb(-decimals), context=_EXACT)
    counts_leap_day = epoch == WINDOWS_EPOCH  # Excel counts a 29 February 1900
    if counts_leap_day and days < 60:
        epoch += timedelta(days=1)
    moment = epoch + timedelta(seconds=int(seconds))
    locales = [match[2] for token in tokens if (match := _CURRENCY_AND_LOCALE.fullmatch(token)) and match[2]]
    has_words = any(field.startswith(("mmm", "ddd", "am/pm")) for field in fields)
    if has_words and not all(map(_ENGLISH.fullmatch, locales)):
        raise ValueError("names in another language")

    def field_text(index: int) -> str:
        field, _, zeros = fields[index].partition(".")
        before, after = fields[index - 1] if index else "", "".join(fields[index + 1 : index + 2])
        if field == "am/pm":
            return "AM" if moment.hour < 12 else "PM"
        if field[0] == "[":
            return f"{int(seconds) // {'h': 3600, 'm': 60, 's': 1}[field[1]]:0{len(field) - 2}}"
        is_minute = field in ("m", "mm") and (before.startswith(("h", "[h")) or after.startswith("s"))
        if field[0] in "ymd" and not is_minute:
            # Spreadsheets disagree about day 0, about 29 February 1900 and the weekdays before it, and about `ss:mm`.
            is_disputed = int(days) in (0, 60) or (days < 60 and field.startswith("ddd"))
            if (counts_leap_day and is_disputed) or (field in ("m", "mm") and before[:1] == "s" and not after):
                raise ValueError("a date that spreadsheets show differently")
        if field[0] == "y":
            return str(moment.year)[-2 if len(field) < 3 else 0 :]
        if field[0] in "md" and len(field) > 2:
            name = _MONTHS[moment.month - 1] if field[0] == "m" else _DAYS[moment.weekday()]
            return name[: {"mmm": 3, "ddd": 3, "mmmmm": 1}.get(field)]
        number = {
            "d": moment.day,
            "m": moment.minute if is_minute else moment.month,
            "h": (moment.hour % 12 or 12) if "am/pm" in fields else moment.hour,
            "s": moment.second,
        }[field[0]]
        return f"{number:0{min(len(field), 2)}}" + (f"{seconds % 1:f}"[1:] if zeros else "")

    texts = map(field_text, range(len(fields)))
    return "".join(next(texts) if _DATE_TOKEN.fullmatch(token) else _literal(token) for token in tokens)
