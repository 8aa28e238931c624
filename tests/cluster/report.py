"""A stand-in for a training program. It saves its arguments and environment."""

import json
import os
import sys
from pathlib import Path

report = {"argv": sys.argv[1:], "env": dict(os.environ), "program": Path(sys.argv[0]).name}
name = f"report-{os.environ['SLURM_JOB_ID']}-{report['program']}-{int(os.environ['RANK']):02}"
Path(os.environ.get("REPORTS", "."), name).write_text(json.dumps(report))
