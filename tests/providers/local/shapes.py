"""Responses about an invented bakery, with the keys and types of those that Foundry sent from January to May 2026.

The shapes come from the traffic that Microsoft recorded for its SDK tests, in Azure/azure-sdk-assets. They must change
only with a newer recording, and never to suit the client or the local project.
"""

_ASSETS = "azureai://accounts/bakery/projects/shop"
_STORAGE = "https://ovens.blob.core.windows.net"
_WHEN, _SECONDS = "2026-03-02T08:15:30.1234567+00:00", 1772439330
_TEXT = {"type": "string"}
_NO_FIELDS = {"type": "object", "properties": {}, "required": []}
_NO_CALL = {"error": None, "input": [], "output": [], "usage": None}
_COPIED_ROWS = "eval-data-2026-03-02_081530_4f9e1_UTC"
_QUESTION = {"query": "Is the rye loaf vegan?"}
_ANSWER = "Yes: rye, water and salt."


def _dataset(name, version, kind, path, description=None):
    return {
        "id": f"{_ASSETS}/data/{name}/versions/{version}",
        "name": name,
        "displayName": name,
        "version": version,
        "type": kind,
        "dataUri": f"{_STORAGE}/{path}",
        "description": description,
        "tags": {},
        "connectionName": None,
        "isReference": False,
        "isSingleFile": False,
        "systemData": {"createdAt": _WHEN, "lastModifiedAt": _WHEN, "createdBy": "someone", "createdByType": None},
    }


def _signed(blob, permissions):
    """The SAS names the container, even where `blobUri` names a file."""
    sas = f"{_STORAGE}/tray?sr=c&sp={permissions}&sv=2025-01-05&sig=invented"
    reference = {"blobUri": blob, "credential": {"sasUri": sas, "type": "SAS", "credentialType": "SAS"}}
    return {"blobReference": reference, "blobReferenceForConsumption": reference}


def _schema(required, **properties):
    return {"type": "object", "required": required, "properties": properties}


def _metric(kind, low, high):
    return {"type": kind, "min_value": low, "max_value": high, "desirable_direction": "increase"}


def _evaluator(name, version, definition, **fields):
    is_builtin = name.startswith("builtin.")
    return {
        "id": f"{'azureml://registries/azureml' if is_builtin else _ASSETS}/evaluators/{name}/versions/{version}",
        "name": name,
        "version": version,
        "evaluator_type": "builtin" if is_builtin else "custom",
        "categories": ["quality"],
        "definition": definition,
        "metadata": {"provider": "Microsoft"} if is_builtin else {},
        "created_at": _WHEN,
        "created_by": "someone",
        **fields,
    }


def _criterion(name, answer, **fields):
    return {
        "id": f"{name}_7c1d",
        "name": name,
        "type": "azure_ai_evaluator",
        "evaluator_name": f"builtin.{name}",
        "evaluator_version": "",
        "data_mapping": {"query": "{{item.query}}", "response": f"{{{{sample.{answer}}}}}"},
        **fields,
    }


def _run(data_source, **fields):
    return {
        "id": "evalrun_1",
        "eval_id": "eval_1",
        "object": "eval.run",
        "data_source": data_source,
        "status": "completed",
        "error": None,
        "model": None,
        "per_model_usage": [],
        "created_at": _SECONDS,
        "created_by": None,
        **fields,
    }


def _asking_the_agent(source):
    message = {"type": "message", "role": "user", "content": {"type": "input_text", "text": "{{item.query}}"}}
    return {
        "type": "azure_ai_target_completions",
        "source": source,
        "input_messages": {"type": "template", "template": [message]},
        "target": {"type": "azure_ai_agent", "name": "baker", "version": "1", "tool_descriptions": []},
    }


def _result(name, metric, score, passed, threshold=None, **fields):
    label = None if threshold is None else "pass" if passed else "fail"
    verdict = {"score": score, "passed": passed, "label": label, "threshold": threshold, "reason": None}
    return {"name": name, "metric": metric, "type": "azure_ai_evaluator", **verdict, **fields}


def _item(row, results, sample):
    ids = {"id": "1", "datasource_item_id": 0, "run_id": "evalrun_1", "eval_id": "eval_1"}
    fields = {"datasource_item": row, "results": results, "sample": sample}
    return {"object": "eval.run.output_item", "status": "completed", **ids, **fields}


PROMPT = {"type": "prompt", "prompt_text": "Does {{response}} name the allergens that {{query}} asks about?"}
CODE = {
    "type": "code",
    "code_text": "def grade(sample, item): return 0.25",
    "metrics": {"result": _metric("ordinal", 0.0, 1.0)},
    "init_parameters": _schema(["deployment_name", "pass_threshold"], deployment_name=_TEXT, pass_threshold=_TEXT),
    "data_schema": _schema(["item"], item={"type": "object", "properties": {"response": _TEXT}}),
}
_FILLED_IN = {"metrics": {}, "data_schema": _NO_FIELDS, "init_parameters": _NO_FIELDS}
_PROMPT_EVALUATOR = _evaluator("allergens", "12", PROMPT | _FILLED_IN, display_name="Names allergens")
_TEXT_OR_MESSAGES = {"anyOf": [_TEXT, {"type": "array", "items": {"type": "object"}}]}
_BUILT_IN = {
    "type": "code",
    "code_text": None,
    "metrics": {"relevance": _metric("ordinal", 1.0, 5.0)},
    "init_parameters": _schema(["deployment_name"], deployment_name=_TEXT, threshold={"type": "number", "minimum": 1}),
    "data_schema": _schema([], response=_TEXT_OR_MESSAGES) | {"anyOf": [{"required": ["query", "response"]}]},
}
_WITHOUT_BOUNDS = {
    "metrics": {"task_navigation_efficiency": _metric("boolean", None, None)},
    "init_parameters": _schema([], matching_mode=_TEXT | {"enum": ["exact_match"]}),
    "data_schema": _schema(["actions"], actions=_TEXT_OR_MESSAGES),
}
_COUNTS = {"passed": 1, "failed": 0, "errored": 0}
_TOKENS = {"prompt_tokens": 40, "completion_tokens": 9, "total_tokens": 49, "cached_tokens": 0}
_JUDGED = {"reason": "It answers the question.", "status": "completed"}

SHAPES = {
    "agent_version": {
        "id": "baker:1",
        "name": "baker",
        "version": "1",
        "object": "agent.version",
        "status": "active",
        "definition": {"kind": "prompt", "model": "chat", "instructions": "Answer questions about bread."},
        "description": "",
        "metadata": {},
        "created_at": _SECONDS,
    },
    "deployments_list": {
        "value": [
            {
                "name": "judge",
                "type": "ModelDeployment",
                "modelName": "gpt-4.1",
                "modelVersion": "2025-04-14",
                "modelPublisher": "OpenAI",
                "sku": {"name": "Standard", "capacity": 10},
                "capabilities": {"chat_completion": "true"},
            }
        ]
    },
    "dataset_pending_upload": _signed(f"{_STORAGE}:443/tray", "rcwl")
    | {"version": "2.0", "pendingUploadType": "BlobReference", "pendingUploadId": None},
    "dataset_create": _dataset("golden", "1.0", "uri_file", "tray/rows.jsonl"),
    "dataset_credentials": _signed(f"{_STORAGE}/tray/rows.jsonl", "rl"),
    "datasets_list": {
        "value": [_dataset("golden", "2.0", "uri_folder", "rack"), _dataset(_COPIED_ROWS, "1", "uri_file", "bin", "")]
    },
    "evaluator_create_without_schemas": _PROMPT_EVALUATOR,
    "evaluators_list_custom": {"value": [_PROMPT_EVALUATOR, _evaluator("prices", "3", CODE)], "nextLink": ""},
    "evaluators_list_builtin": {
        "value": [
            _evaluator("builtin.relevance", "4", _BUILT_IN),
            _evaluator("builtin.task_navigation_efficiency", "2", _BUILT_IN | _WITHOUT_BOUNDS),
        ]
    },
    "eval_create": {
        "id": "eval_1",
        "name": "counter",
        "object": "eval",
        "testing_criteria": [
            _criterion("self_harm", "output_text"),
            _criterion("coherence", "output_items", initialization_parameters={"model": "judge"}),
        ],
        "data_source_config": {
            "type": "custom",
            "include_sample_schema": True,
            "item_schema": {},
            "schema": {
                "item": _schema(["query"], query=_TEXT),
                "sample": {"type": "object", "properties": {"output_text": _TEXT}},
            },
        },
        "metadata": {},
        "properties": {"evals_run_type": "azure_ai"},
        "created_by": "someone",
        "created_at": _SECONDS,
        "modified_at": _SECONDS,
    },
    "run_create_inline": _run(
        _asking_the_agent({"type": "file_content", "content": [{"item": _QUESTION}]}),
        name="morning",
        status="in_progress",
        metadata=None,
        report_url=None,
        result_counts={"total": 0, "passed": 0, "failed": 0},
        per_testing_criteria_results=[],
        error=dict.fromkeys(("code", "message", "inner_error", "correlation_id")),
    ),
    "run_get_inline": _run(
        _asking_the_agent({"type": "file_id", "id": f"{_ASSETS}/data/{_COPIED_ROWS}/versions/1"}),
        name="morning",
        created_by="someone",
        metadata={"trigger_type": "oneoff", "is_inline_dataset": "true", "has_nested_data": "False"},
        report_url="https://ai.azure.com/nextgen/r/invented",
        result_counts=_COUNTS | {"total": 1, "skipped": 0},
        per_model_usage=[{"model_name": "judge", "invocation_count": 1, **_TOKENS}],
        per_testing_criteria_results=[_COUNTS | {"testing_criteria": "coherence", "skipped": 0}],
    ),
    "runs_list": {
        "data": [
            _run(
                {
                    "type": "azure_ai_responses",
                    "item_generation_params": {
                        "type": "response_retrieval",
                        "source": {"type": "file_content", "content": ["resp_1"]},
                        "data_mapping": {},
                        "max_num_turns": 10,
                    },
                },
                metadata={"trigger_type": "continuous"},
                result_counts=_COUNTS | {"total": 1},
            )
        ],
        "has_more": False,
    },
    "output_item_agent": _item(
        {
            **_QUESTION,
            "sample.output_text": _ANSWER,
            "sample.output_items": [
                {"role": "system", "content": "Answer questions about bread."},
                {
                    "role": "assistant",
                    "content": [{"type": "output_text", "text": _ANSWER, "annotations": [], "logprobs": []}],
                },
            ],
            "sample.tool_calls": [],
            "sample.tool_definitions": [],
            "agent_id": "baker:1",
            "agent_name": "baker",
            "agent_version": "1",
            "response_id": "resp_1",
            "previous_response_id": None,
            "conversation_id": "conv_1",
            "trace_id": "0af7",
            "span_id": "b7ad",
        },
        [_result("harm", "self_harm", 0, True, 3, **_JUDGED), _result("clear", "coherence", 5, True, 3, **_JUDGED)],
        {"finish_reason": "", "error": None},
    ),
    "output_item_code_evaluator": _item({"response": _ANSWER}, [_result("prices", "prices", 0.25, False)], _NO_CALL),
    # One criterion gives three metrics, and one that errored has no status.
    "output_item_rouge_and_error": _item(
        {"response": _ANSWER, "ground_truth": "It is vegan."},
        [
            _result(
                "alike", "similarity", None, None, sample={"error": {"code": "FAILED_EXECUTION", "message": "No."}}
            ),
            _result("overlap", "rouge_precision", 0.2, False, 0.5),
            _result("overlap", "rouge_recall", 0.6, True, 0.5),
            _result("overlap", "rouge_f1_score", 0.3, False, 0.5),
        ],
        _NO_CALL,
    ),
    # From before October 2026, when the request moved out of `inputs`.
    "data_generation_job_create": {
        "id": "datagen-1",
        "status": "queued",
        "inputs": {
            "name": "bread-questions",
            "scenario": "evaluation",
            "sources": [{"type": "prompt", "prompt": "Answer questions about bread."}],
            "options": {
                "type": "simple_qna",
                "max_samples": 20,
                "model_options": {"model": "chat"},
                "question_types": [],
            },
        },
        "result": {},
        "created_at": _SECONDS,
    },
}
