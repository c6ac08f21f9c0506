"""`python3 -m fact_filter.daemon SETTINGS`: the daemon on a board that lacks Typer."""

import argparse
import json
import sys
from pathlib import Path

from fact_filter.daemon.service import serve
from fact_filter.daemon.settings import load_settings

parser = argparse.ArgumentParser("python3 -m fact_filter.daemon", description="Filter events.")
parser.add_argument("settings", type=Path, help="TOML file, as for `fact-filter run --settings`")
parser.add_argument("--once", action="store_true", help="end when the camera's run is delivered")
arguments = parser.parse_args()
try:
    print(json.dumps(serve(lambda: load_settings(arguments.settings, {}), arguments.once)))
except (ValueError, OSError) as error:
    sys.exit(f"fact-filter: error: {error}")
