"""The per-event work of the simulator, in C."""
