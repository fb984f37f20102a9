"""Sizes past which input is refused. docs/config.md states each of them."""

MIB = 1024 * 1024

DOCUMENT_BYTES = 4 * MIB
DOCUMENT_VALUES = 500_000  # after aliases and includes are expanded
NESTING = 64
INCLUDE_DEPTH = 32

ROW_CHARACTERS = 8 * MIB
ROWS = 1_000_000
WHOLE_FILE_BYTES = 64 * MIB  # rows that are read whole: JSON, a workbook unpacked, YAML with its aliases expanded
WORKBOOK_GROWTH = 100  # unpacked size over packed size
WORKBOOK_CELLS = 2_000_000
ERRORS_PER_FILE = 20

DATASET_TAGS = 10  # of the service's 16 pairs; the stamp needs 6, and leaves out the commit to fit

# Foundry's own limits for a run. A dataset past them can still be published, so they only warn.
RUN_ROWS = 100_000
RUN_ROW_CHARACTERS = 2_000_000
