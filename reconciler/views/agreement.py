"""How far evaluators agree with labels."""

from collections.abc import Iterator

from azeval.reconciler.core.wording import count
from azeval.reconciler.views.blocks import Block, Headline, Items, Section, Table, notes
from azeval.reconciler.views.comparison_words import input_text
from azeval.reconciler.views.gates import MOODS, gates_section
from azeval.reconciler.views.terminal import Line, Styled, excerpt
from azeval.schemas.agreement import Agreement, Dispute, EvaluatorAgreement


def agreement_blocks(agreement: Agreement, limit: int) -> Iterator[Block]:
    yield Headline(MOODS[agreement.gate], f"Agreement of `{agreement.eval}` with its labels, in {agreement.run_id}")
    for item in agreement.evaluators:
        confusion = Table(("", "Evaluator passed", "Evaluator failed"), _confusion_cells(item))
        title = f"{item.name} against `{item.column}`: {_summary(item)}"
        yield Section(title, [confusion, notes(_evaluator_notes(item))])
        disputes = Items([list(_dispute_lines(dispute)) for dispute in item.disputes[:limit]], len(item.disputes))
        yield Section(f"{count(disputes.total, 'row')} in dispute", [disputes], is_folded=True)
    for note in _notes(agreement):
        yield ""
        yield [Styled("Note: ", "info"), note]
    yield gates_section("Gates", agreement.gates)


def _dispute_lines(dispute: Dispute) -> Iterator[Line]:
    labelled = f": labelled {dispute.label}, but {_verdict(dispute)}"
    yield [Styled("row ", "bold"), excerpt(dispute.row, style="bold"), labelled]
    for title, text in (("input ", input_text(dispute.input)), ("answer", dispute.answer), ("reason", dispute.reason)):
        if text:
            yield ["  ", Styled(f"{title}  ", "dim"), excerpt(text)]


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
