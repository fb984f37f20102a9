"""Rules that span the keys of one eval."""

from collections.abc import Iterable

from pydantic.alias_generators import to_camel

from azeval.reconciler.config.variables import has_variable
from azeval.reconciler.core.diagnostics import Diagnostics
from azeval.reconciler.core.locations import Location, Map
from azeval.reconciler.core.stamps import VALUE_LENGTH
from azeval.reconciler.core.suggestions import command
from azeval.reconciler.core.wording import did_you_mean, listed
from azeval.reconciler.kinds.evals import templates
from azeval.reconciler.kinds.evals.desired import DesiredEval
from azeval.reconciler.rows.missing_columns import missing_columns_fix
from azeval.schemas.config import Source

_SOURCE_KEYS = {
    "traces": ("agent_name", "agent_version", "max_traces", "lookback_hours", "start_time", "end_time"),
    "responses": ("response_ids", "max_turns"),
    "local": ("file",),
}


def _at(data: Map, field: str) -> Location:
    return data.at(to_camel(field), field)


def check_source(source: Source, data: Map, target_is_invalid: bool, diagnostics: Diagnostics) -> None:
    is_continuous = source.type == "responses" and not source.response_ids
    for kind, fields in _SOURCE_KEYS.items():
        for field in fields if kind != source.type else ():
            if (key := data.spelled(to_camel(field), field)) and not (is_continuous and field == "agent_name"):
                diagnostics.error(data.at(key), f"`{key}` belongs to a {kind} source, not {source.type}.", "Remove it.")
    if source.type == "traces" and not source.agent_name and not target_is_invalid:
        diagnostics.error(data.location, "A traces source must say whose traces.", "Add `agentName`.")
    if is_continuous and not source.agent_name and not target_is_invalid:
        fix = "Add `responseIds`, or `agentName` for a monitor that grades that agent's responses as they end."
        diagnostics.error(data.location, "A responses source must list them.", fix)
    if source.type == "local" and not source.file:
        diagnostics.error(data.location, "A local source must name its rows.", "Add `file`.")
    if source.lookback_hours and source.start_time:
        diagnostics.error(_at(data, "lookback_hours"), "A look-back and a start time exclude each other.", "Keep one.")
    for field, moment in (("start_time", source.start_time), ("end_time", source.end_time)):
        if moment and moment.timestamp() <= 0:
            diagnostics.error(_at(data, field), "The time is not after 1970.", "Correct the year.")
    if source.start_time and source.end_time and source.end_time <= source.start_time:
        diagnostics.error(_at(data, "end_time"), "The end time is not after the start time.", "Swap or correct them.")


def check_combination(declared: DesiredEval, level_is_invalid: bool, diagnostics: Diagnostics) -> None:
    data = declared.entry
    if declared.dataset and declared.source:
        diagnostics.error(data.at("source"), "`dataset` and `source` exclude each other.", "Keep one.")
    elif not declared.dataset and not declared.source and not declared.id:
        fix = f"Add `dataset` or `source`, or run `{command('generate')}`."
        diagnostics.warning(data.location, f"`{declared.name}` has no rows, so it cannot run.", fix)
    if len(declared.description or "") > VALUE_LENGTH:
        diagnostics.error(
            data.at("description"), f"A description has at most {VALUE_LENGTH} characters.", "Shorten it."
        )
    if declared.simulation:
        needs = {
            "Replace `source` with a `dataset` of scenarios.": declared.source is None,
            "Add `evaluationLevel: conversation`.": declared.level == "conversation" or level_is_invalid,
            "Add a `target` of type agent.": declared.target is not None and declared.target.type == "agent",
            "Remove `maxSamples`.": declared.max_samples is None,
        }
        message = "A simulation plays every scenario of a dataset against an agent, at conversation level."
        for fix in [fix for fix, holds in needs.items() if not holds]:
            diagnostics.error(data.at("simulation"), message, fix)
    elif declared.level == "conversation" and declared.target:
        message = "Stored conversations are graded as they are, so they take no target."
        diagnostics.error(data.at("target"), message, "Remove `target`, or add `simulation`.")


def check_mappings(declared: DesiredEval, diagnostics: Diagnostics) -> None:
    for criterion in declared.criteria:
        at = criterion.mapping_at
        if "messages" in criterion.mapping and (clash := [k for k in ("query", "response") if k in criterion.mapping]):
            diagnostics.error(
                at.at("messages"), f"`messages` cannot be mapped beside {listed(clash)}.", "Keep one form."
            )
        for name, template in criterion.mapping.items():
            field = templates.sample_field_of(template)
            if templates.tidy(template) is None and not has_variable(template):
                fix = 'Write "{{item.COLUMN}}" or "{{sample.output_text}}"; names have only letters, digits and `_`.'
                if declared.rows and template.count("{{") == 1 and "item." in template and template.endswith("}}"):
                    fix = f"Remove this mapping. {missing_columns_fix([name], declared.rows)}"
                diagnostics.error(at.at(name), f"`{name}` must map to exactly one template, not `{template}`.", fix)
            elif field and not declared.has_samples:
                fix = f'Write "{templates.item(name)}"' + (", or add a `target`." if declared.grades_rows else ".")
                diagnostics.error(at.at(name), f"Nothing is called in this eval, so there is no {template}.", fix)
            elif field and field not in templates.SAMPLE_FIELDS:
                _warn_of_sample_field(field, at.at(name), diagnostics)


def check_parameters(declared: DesiredEval, diagnostics: Diagnostics) -> None:
    columns = declared.rows.summary.columns if declared.rows and not declared.id else None
    rows_may_hold_samples = columns is None or any(column.partition(".")[0] == "sample" for column in columns)
    for used in [used for criterion in declared.criteria for used in templates.in_parameters(criterion)]:
        field = templates.sample_field_of(used.text)
        if field and not declared.has_samples:
            report = diagnostics.error if used.is_filled and not rows_may_hold_samples else diagnostics.warning
            fix = f'Write "{templates.item("response")}"' + (", or add a `target`." if declared.grades_rows else ".")
            report(used.location, f"Nothing is called in this eval, so there is no {used.text}.", fix)
        elif field and field not in templates.SAMPLE_FIELDS:
            _warn_of_sample_field(field, used.location, diagnostics)
        elif templates.tidy(used.text) is None:
            fix = "Use names of letters, digits and `_`. `columns` in azeval.yaml renames a header."
            diagnostics.warning(used.location, f"Foundry is not known to fill {used.text}.", fix)


def _warn_of_sample_field(field: str, location: Location, diagnostics: Diagnostics) -> None:
    fix = did_you_mean(field, templates.SAMPLE_FIELDS, f"Use {listed(templates.SAMPLE_FIELDS, 'or')}.")
    diagnostics.warning(location, f"A sample is not known to have `{field}`.", fix)


def warn_of_twins(evals: Iterable[DesiredEval], diagnostics: Diagnostics) -> None:
    seen: dict[tuple[object, ...], str] = {}
    for item in evals:
        substance = (
            item.fingerprint,
            item.dataset,
            item.max_samples,
            repr((item.source, item.target, item.simulation)),
        )
        if (twin := seen.setdefault(substance, item.name)) != item.name and not item.id:
            message = f"`{item.name}` differs from `{twin}` only in name, so running both pays twice."
            diagnostics.warning(item.entry.at("name"), message, "Remove one, unless you want two run histories.")
