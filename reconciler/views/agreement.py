"""How far evaluators agree with labels, as text and as Markdown."""

from collections.abc import Iterator

from azeval.reconciler.core.wording import count
from azeval.reconciler.views.comparison import excerpt
from azeval.reconciler.views.comparison_words import input_text
from azeval.reconciler.views.markdown import page
from azeval.reconciler.views.markdown.comparison import gates_table
from azeval.reconciler.views.markdown.inline import code, prose
from azeval.reconciler.views.run import gate_table as gate_table
from azeval.reconciler.views.terminal import Line, Styled, table
from azeval.schemas.agreement import Agreement, Dispute, EvaluatorAgreement

_TABLE_HEADER = ("", "Evaluator passed", "Evaluator failed")
_MOODS: dict[str, page.Mood] = {"passed": "good", "none": "info", "breached": "bad", "unjudged": "bad"}


def agreement_lines(agreement: Agreement, limit: int) -> Iterator[Line]:
    yield Styled(_title(agreement), "bold")
    for item in agreement.evaluators:
        yield ""
        yield [Styled(item.name, "bold"), f" against `{item.column}`: {_summary(item)}"]
        yield from table([title.upper() for title in _TABLE_HEADER], _confusion_cells(item), indent="  ")
        yield from (f"  {note}" for note in _evaluator_notes(item))
        for dispute in item.disputes[:limit]:
            yield from _dispute_lines(dispute)
        if len(item.disputes) > limit:
            yield Styled(f"  and {len(item.disputes) - limit:,} more in dispute; `-o json` has them all", "dim")
    for note in _notes(agreement):
        yield ""
        yield [Styled("Note: ", "info"), note]
    if agreement.gates:
        yield from gate_table("Gates", agreement.gates)


def _dispute_lines(dispute: Dispute) -> Iterator[Line]:
    yield ""
    yield ["  ", Styled(f"row {excerpt(dispute.row)}", "bold"), f": labelled {dispute.label}, but {_verdict(dispute)}"]
    for title, text in (("input ", input_text(dispute.input)), ("answer", dispute.answer), ("reason", dispute.reason)):
        if text:
            yield ["    ", Styled(f"{title}  ", "dim"), excerpt(text)]


def agreement_page(agreement: Agreement, limit: int) -> Iterator[page.Block]:
    yield page.heading(_MOODS[agreement.gate], prose(_title(agreement)))
    yield gates_table(agreement.gates)
    yield page.bullets(map(prose, _notes(agreement)))
    for item in agreement.evaluators:
        yield f"#### {code(item.name)} against {code(item.column)}: {_summary(item)}"
        yield page.table(_TABLE_HEADER, _confusion_cells(item))
        yield page.bullets(map(prose, _evaluator_notes(item)))
        disputes = (
            (
                code(dispute.row, 80),
                dispute.label,
                _verdict(dispute),
                *(code(text or "") for text in (input_text(dispute.input), dispute.answer, dispute.reason)),
            )
            for dispute in item.disputes[:limit]
        )
        header, total = ("Row", "Label", "Verdict", "Input", "Answer", "Reason"), len(item.disputes)
        yield page.table(header, disputes, fold=f"{count(total, 'row')} in dispute", total=total)


def _title(agreement: Agreement) -> str:
    return f"Agreement of `{agreement.eval}` with its labels, in {agreement.run_id}"


def _summary(item: EvaluatorAgreement) -> str:
    agreed = f"agrees on {item.confusion.agreed:,} of {count(item.confusion.total, 'row')}"
    if item.kappa is None or item.interval is None:
        return f"{agreed}; kappa needs verdicts on both pass and fail labels"
    return f"{agreed}, kappa {item.kappa:z.2f} (95%: {item.interval[0]:z.2f} to {item.interval[1]:z.2f})"


def _confusion_cells(item: EvaluatorAgreement) -> list[list[str]]:
    rows = item.confusion
    return [
        ["Labelled pass", f"{rows.both_pass:,}", f"{rows.too_strict:,}"],
        ["Labelled fail", f"{rows.too_lenient:,}", f"{rows.both_fail:,}"],
    ]


def _verdict(dispute: Dispute) -> str:
    return dispute.verdict if dispute.score is None else f"{dispute.verdict} ({dispute.score:.3g})"


def _evaluator_notes(item: EvaluatorAgreement) -> Iterator[str]:
    if item.unlabelled:
        yield f"Left out: {count(item.unlabelled, 'row')} with no label."
    if item.ungraded:
        yield f"Left out: {count(item.ungraded, 'labelled row')} with no verdict. A gate counts those as disputed."
    if item.interval and item.interval[1] < 0:
        yield "It disagrees more than chance would. A label of yes, true or 1 must mean that the row should pass."
    best = item.best_threshold
    if best and best.kappa > (item.kappa or 0):
        now = "" if item.threshold is None else f" (now {item.threshold:g})"
        yield (
            f"A threshold of {best.threshold:.10g}{now} would agree on {count(best.confusion.agreed, 'row')}, "
            f"with kappa {best.kappa:z.2f}. It is fitted to these rows, so expect less on others."
        )
    elif best:
        yield "No other threshold agrees better on these rows."


def _notes(agreement: Agreement) -> Iterator[str]:
    if agreement.new_answers:
        yield (
            "A target gave new answers in this run, and the labels cannot be about those. "
            "To check a judge, run it on stored answers."
        )
    if agreement.missing:
        yield f"No result came back for {agreement.missing:,} of {count(agreement.rows, 'row')}."
    if agreement.sampled_from:
        yield f"The run has only {agreement.rows:,} of the dataset's {count(agreement.sampled_from, 'row')}."
