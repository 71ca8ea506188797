import os
import subprocess
import sys

import pytest

from lab import Lab, eventually
from lab.cloud import MOTO_PORT, reset

for name in [name for name in os.environ if name.startswith("AWS_") or name.lower().endswith("_proxy")]:
    del os.environ[name]
os.environ.update(
    AWS_EC2_METADATA_DISABLED="true",
    AWS_ACCESS_KEY_ID="made-up",
    AWS_SECRET_ACCESS_KEY="made-up",
    AWS_CONFIG_FILE=os.devnull,
    AWS_SHARED_CREDENTIALS_FILE=os.devnull,
    MOTO_EC2_LOAD_DEFAULT_AMIS="false",
)


@pytest.fixture(scope="session")
def moto():
    command = [sys.executable, "-m", "moto.server", "-H", "127.0.0.1", "-p", str(MOTO_PORT)]
    with subprocess.Popen(command, stdout=subprocess.DEVNULL, stderr=subprocess.DEVNULL) as server:
        yield
        server.kill()


@pytest.fixture
def lab(moto, tmp_path):
    eventually(reset)
    with Lab(tmp_path) as lab:
        yield lab
