"""Every command and the main functions, on a small input and on ten times the usual one."""
