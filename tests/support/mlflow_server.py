"""A real, lean MLflow server."""

import os
import sys
from contextlib import contextmanager
from pathlib import Path

import httpx

from tests.support.programs import free_port, listening, wait_until


@contextmanager
def mlflow_server(folder):
    """Gives its address."""
    port = free_port()
    command = [Path(sys.executable).with_name("mlflow"), "server", "--workers=1"]
    command += ["--host=127.0.0.1", f"--port={port}", "--backend-store-uri=sqlite:///mlflow.db"]
    env = os.environ | {
        "MLFLOW_DISABLE_TELEMETRY": "true",
        "MLFLOW_MODEL_CATALOG_URI": "",
        "MLFLOW_SERVER_ENABLE_JOB_EXECUTION": "false",
    }
    with listening(command, port, folder / "mlflow.log", cwd=folder, env=env):
        url = f"http://127.0.0.1:{port}"
        wait_until(lambda: httpx.get(f"{url}/health", timeout=120).is_success)
        yield url
