"""The containers' start commands and health checks, run without containers."""

import json
import re
import subprocess
import sys
from contextlib import ExitStack
from pathlib import Path

import pytest
import yaml

from tests.client.cluster.harness import Host
from vlmt.cluster import find_redis_server, programs
from vlmt.cluster.child import Child
from vlmt.cluster.redis import await_redis, redis_folders
from vlmt_common.jobs.broker.address import Address
from vlmt_extractor.detectors import DETECTORS

DEPLOY = Path(__file__).parents[3] / "deploy"


def targets(dockerfile):
    stages = re.findall(r"AS (\w+)\nHEALTHCHECK .* CMD (\[.*\])\nCMD (\[.*\])", (DEPLOY / dockerfile).read_text())
    return {name: (json.loads(check), json.loads(command)) for name, check, command in stages}


def test_compose_builds_targets_that_both_container_files_have():
    services = yaml.safe_load((DEPLOY / "compose.yaml").read_text())["services"]
    assert targets("Dockerfile.cpu") == targets("Dockerfile.cuda")
    assert {each["build"]["target"] for each in services.values() if "build" in each} < set(targets("Dockerfile.cpu"))


def test_both_images_run_as_the_same_user():
    cpu, cuda = (re.findall(r"--[ug]id (\d+)", (DEPLOY / f"Dockerfile.{kind}").read_text()) for kind in ("cpu", "cuda"))
    assert cpu == cuda != []


@pytest.mark.parametrize("kind", ["cpu", "cuda"])
def test_the_working_folder_can_be_written_and_outlasts_its_container(kind):
    dockerfile = (DEPLOY / f"Dockerfile.{kind}").read_text()
    [folder] = re.findall(r"WORKDIR (\S+)", dockerfile)
    mounts = yaml.safe_load((DEPLOY / "compose.yaml").read_text())["services"]["translator"]["volumes"]
    assert folder in re.search(r"install -d -o vlmt (.*)", dockerfile)[1].split()
    assert any(each.endswith(f":{folder}") for each in mounts)


def test_a_worker_serves_every_detector_but_butd_without_detectron2(monkeypatch):
    assert set(programs.DETECTORS) == set(DETECTORS)
    monkeypatch.setattr("importlib.util.find_spec", lambda name: None)
    assert set(programs.installed_detectors()) == set(DETECTORS) - {"butd"}


@pytest.mark.slow
def test_each_service_becomes_healthy_on_the_deployed_redis_configuration(redis_installed, tmp_path):
    address = Address.embedded(tmp_path)
    options = ["--requirepass", "word", "--port", "0", "--unixsocket", address.place, "--dir", str(tmp_path)]
    with ExitStack() as stack:
        stack.enter_context(redis_folders(tmp_path))
        server = Child([find_redis_server(), str(DEPLOY / "redis.conf"), *options])
        stack.callback(server.stop)
        await_redis(server, tmp_path, address)
        for name, (check, command) in targets("Dockerfile.cpu").items():
            host = Host(tmp_path / name, *command[1:], broker_url=f"unix://:word@{address.place}")
            assert subprocess.run([sys.executable, *check[1:]], env=host.environment).returncode == 1
            stack.enter_context(host)
            assert subprocess.run([sys.executable, *check[1:]], env=host.environment).returncode == 0
