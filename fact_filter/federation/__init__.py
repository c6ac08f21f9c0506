"""Sites refine one forest's leaves together. Only weights travel."""

import os

# Flower and gRPC read these when they are imported.
os.environ["FLWR_TELEMETRY_ENABLED"] = "0"
os.environ["FLWR_DISABLE_UPDATE_CHECK"] = "1"
os.environ.setdefault("FLWR_LOG_LEVEL", "ERROR")
os.environ.setdefault("GRPC_VERBOSITY", "NONE")
