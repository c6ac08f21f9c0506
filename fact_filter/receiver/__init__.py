"""The far end of the uplink, and the reading of what it has stored (docs/files.md)."""

from fact_filter.receiver.reading import iter_summaries, read_summaries

__all__ = ["iter_summaries", "read_summaries"]
