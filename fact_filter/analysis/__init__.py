"""Is the source there, and how bright is it? From the summaries, or live in the daemon."""
