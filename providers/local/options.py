"""How a local project behaves. None of it is stored, so one folder can be opened with different options."""

import time
from collections.abc import Callable
from dataclasses import dataclass, field
from pathlib import Path
from typing import Literal

from azeval.schemas.local import LocalSettings


@dataclass(frozen=True)
class Options:
    latency_ms: int = 0
    """Added to every request."""
    lag_ms: int = 0
    """How long a new object stays out of lists."""
    provisioning_ms: int = 0
    """How long a timer rule or a schedule stays in `Creating`, `Updating` or `Deleting`."""
    catch_up_seconds: float = 10
    """How long a request waits for the runs that fell due before it."""
    page_size: int = 100
    """The most entries on any page."""
    agents: tuple[str, ...] | None = None
    """The agents that exist. None means that any name does."""
    deployments: tuple[str, ...] | None = None
    """The model deployments that exist. None means that any name does."""
    settings: LocalSettings = field(default_factory=LocalSettings)
    settings_folder: Path = Path()
    """Paths in `settings` are relative to this."""
    clock: Callable[[], float] = time.time
    """Drives every lag, timer and timestamp."""

    # Foundry has been seen to do each of these both ways.
    inline_rows_as_dataset: bool = True
    """Whether a run's inline rows read back as an `eval-data-*` dataset."""
    sas_names_blob: bool = False
    """Whether a dataset's read SAS names its file, and not its container."""
    answer_for_code: Literal["item", "flat", "argument"] = "item"
    """Where code finds a target's answer: in `item["sample"]`, in `item["sample.output_text"]`, or in `sample`."""
    passed_ignores_direction: bool = False
    """Whether a custom evaluator passes on a high score even if it declares that lower is better."""
