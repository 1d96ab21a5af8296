"""Keeps a job running while a test steers it, and watches it through `top`."""

import contextlib
import json
import os
import signal
import subprocess

from support.prometheus import eventually
from support.recording import BUILD, KERNTAPE, environment

STEERED = BUILD / "tests/steered_job"
SOON = "--stall", "2s"


@contextlib.contextmanager
def recording(tapes, command, **variables):
    tapes.folder.mkdir(exist_ok=True)
    env = environment(**tapes.variables | variables)
    with subprocess.Popen(command, env=env, stdout=subprocess.DEVNULL, process_group=0) as job:
        try:
            yield job
        finally:
            with contextlib.suppress(ProcessLookupError):
                os.killpg(job.pid, signal.SIGKILL)


def training(tapes, ranks=4, **variables):
    """It is steered by files beside the folder of tapes."""
    command = [STEERED, tapes.folder.parent, str(ranks)]
    return recording(tapes, command, SLURM_JOB_ID=77, **variables)


def top_shows(tapes, good, ranks=4):
    def look():
        words = [KERNTAPE, "top", tapes.folder, *SOON, "--format", "json"]
        text = subprocess.run(words, capture_output=True).stdout
        return json.loads(text)["rows"] if text else []

    return eventually(look, lambda rows: len(rows) == ranks and good(rows))
