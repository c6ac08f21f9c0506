"""The benchmarks of `fact-filter tune`. Each records its evaluations once, and replays them."""
