"""Why a fluent was as it was, and where an event came from, for each kind of step."""
