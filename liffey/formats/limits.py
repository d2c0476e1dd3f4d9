"""The sizes past which input is refused. Each is well above what real feeds need."""

MB = 1 << 20

MAX_LINE = 1 * MB
MAX_NAME = 256
"""The characters in an id."""
MAX_COLUMNS = 1000
MAX_RECORD_LINES = 20
"""The lines that one row may span, through line breaks inside quotes."""

MAX_DOCUMENT = 128 * MB
"""What must be held whole: JSON, XML, protobuf, or a workbook once it is unpacked."""
MAX_VALUES = 5_000_000
"""The values in one JSON document, each of which costs many times its text."""
MAX_NESTING = 64
MAX_CELLS = 20_000_000

MAX_EXPANSION = 200
"""How many times its size an archive may unpack to, once past `SMALL_ARCHIVE`."""
SMALL_ARCHIVE = 32 * MB
MAX_ROWS_A_BYTE = 10
"""The same for Parquet, once past `MAX_VALUES` rows."""
