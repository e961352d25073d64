"""The store, the extractor and the translator on three hosts that share only a broker, with a password and TLS."""

import json
import secrets
import subprocess
from contextlib import ExitStack
from urllib.parse import quote

import pytest

from tests.client.cluster import harness
from tests.client.cluster.harness import SPACE, Host, photo_bytes, photos
from tests.conftest import unavailable
from tests.tiny import tiny_t5
from vlmt.cluster.child import Child
from vlmt.cluster.redis import await_redis, redis_command, redis_folders
from vlmt_common.jobs.broker.address import Address
from vlmt_common.messages import Located, PhotoRef, Row
from vlmt_common.store.feature_store import store_for
from vlmt_translator import service as translator

pytestmark = pytest.mark.slow

PASSWORD = "s3cret/with@odd#signs"


def ip(words):
    subprocess.run(["ip", *words.split()], check=True, capture_output=True)


@pytest.fixture
def namespaces():
    """Three network namespaces. Each worker's has one link, to 10.9.0.1 in the store's."""
    names = {role: f"vlmt-{role}-{secrets.token_hex(3)}" for role in ("store", "extractor", "translator")}
    with ExitStack() as stack:
        try:
            for name in names.values():
                ip(f"netns add {name}")
                stack.callback(ip, f"netns delete {name}")
        except (OSError, subprocess.CalledProcessError):
            unavailable("network namespaces need iproute2 and root")
        store = names["store"]
        ip(f"-n {store} link set lo up")
        ip(f"-n {store} address add 10.9.0.1/32 dev lo")
        for number, role in enumerate(("extractor", "translator"), 1):
            ip(f"-n {store} link add to{number} type veth peer name eth0 netns {names[role]}")
            for name, link, end in ((store, f"to{number}", 1), (names[role], "eth0", 2)):
                ip(f"-n {name} address add 10.9.{number}.{end}/24 dev {link}")
                ip(f"-n {name} link set {link} up")
            ip(f"-n {names[role]} route add 10.9.0.1 via 10.9.{number}.1")
        yield {role: ("ip", "netns", "exec", name) for role, name in names.items()}


def certificate(folder, name):
    subject = ("-subj", "/CN=broker", "-addext", "subjectAltName=IP:10.9.0.1")
    files = ("-keyout", folder / f"{name}.key", "-out", folder / f"{name}.crt")
    key = ("-newkey", "ec", "-pkeyopt", "ec_paramgen_curve:prime256v1", "-nodes")
    subprocess.run(["openssl", "req", "-x509", *key, *subject, *files], check=True, capture_output=True)
    return folder / f"{name}.crt"


@pytest.fixture
def secure_broker(redis_installed, namespaces, tmp_path):
    authority, folder = certificate(tmp_path, "broker"), tmp_path / "redis"
    options = ["--tls-port", "6380", "--bind", "10.9.0.1", "--tls-auth-clients", "no", "--requirepass", PASSWORD]
    options += ["--tls-cert-file", str(authority), "--tls-key-file", str(tmp_path / "broker.key")]
    with redis_folders(folder):
        child = Child([*namespaces["store"], *redis_command(folder, options)])
        try:
            await_redis(child, folder, Address.embedded(folder))
            yield f"rediss://:{quote(PASSWORD, safe='')}@10.9.0.1:6380/2?ssl_ca_certs={authority}"
        finally:
            child.stop()


def test_three_hosts_complete_an_ingest_and_a_translation(namespaces, secure_broker, tmp_path):
    private = tmp_path / "store"
    folder, backbone = photos(private / "photos", 66), tiny_t5(private / "backbone")
    (folder / "broken.png").write_bytes(b"not a photo")
    # 'ip netns exec' gives each command its own mounts, so an empty file system can hide the store's host from it.
    hidden = ("sh", "-c", f'mount -t tmpfs none {private} && exec "$@"', "sh")
    with ExitStack() as stack:
        hosts = {}
        for role, prefix in namespaces.items():
            prefix = prefix if role == "store" else (*prefix, *hidden)
            host = Host(tmp_path / role, "worker", role, broker_url=secure_broker, prefix=prefix, HF_HUB_OFFLINE="1")
            hosts[role] = host
        store = stack.enter_context(hosts["store"])
        small = ("--detector", "detr", "--size", 32, "--precision", "float32")
        job = store.run("ingest", folder, *small, "--json", "--detach").stdout.strip()
        harness.until(lambda: "start 'vlmt worker extractor'" in store.run("jobs", "show", job).stdout)
        harness.expected_records()  # which downloads the detector, as the extractor's host cannot
        stack.enter_context(hosts["extractor"])
        stack.enter_context(hosts["translator"])
        assert store.run("jobs", "wait", job).returncode == 1
        report = json.loads(store.run("jobs", "result", job).stdout)
        assert (report["stored"], [failure["image"] for failure in report["failed"]]) == (66, ["broken.png"])
        store.assert_stored(folder)

        aliases = list(store_for(store.settings, SPACE).aliases())
        rows = [row.model_copy(update={"photo": PhotoRef(name=aliases[0].id)}) for row in harness.pairs(12)]
        located = [(row, Located(digest=aliases[0].digest)) for row in rows]
        training = harness.train_work(store.settings, backbone, "m", SPACE, max_steps=2, visual={"min_confidence": 0})
        translator.train(store.settings, training, located, located, id)
        (private / "new.png").write_bytes(photo_bytes(0))
        (private / "captions.csv").write_text(f"source,image\na dog,{aliases[0].id}\na cat,new.png\na bird,\n")
        command = ("translate", private / "captions.csv", "--model", "m", "--precision", "float32")
        remote = store.run(*command)
        assert remote.returncode == 0, remote.stderr

        record = store_for(store.settings, SPACE).get(aliases[0].digest)
        work = harness.translate_work(store.settings, "m", beam=4).model_copy(update={"precision": "float32"})
        sentences = [Row(source=text) for text in ("a dog", "a cat", "a bird")]
        expected = translator.translate(store.settings, work, sentences, [record, record, None])
        found = [json.loads(line) for line in remote.stdout.splitlines()]
        assert [row["translation"] for row in found] == [each.text for each in expected]
        assert [row["score"] for row in found] == pytest.approx([each.score for each in expected], abs=1e-3)
        assert not any(hosts[role].settings.stores.exists() for role in ("extractor", "translator"))
        assert len(list((hosts["translator"].settings.home / "copies").iterdir())) == 2  # the model and its backbone

        told = [store.run("jobs", "show", job, "--json").stdout, store.run("doctor").stdout]
        told += [" ".join(process.cmdline()) for host in hosts.values() for process in host.processes()]
    told += [host.log.read_text() for host in hosts.values()]
    assert not any("s3cret" in text for text in told)


def test_a_wrong_password_or_certificate_is_refused_without_showing_the_password(namespaces, secure_broker, tmp_path):
    stranger = str(certificate(tmp_path, "stranger"))
    for url, cause in (
        (secure_broker.replace("signs", "other"), "check the password"),
        (secure_broker.replace(str(tmp_path / "broker.crt"), stranger), "CERTIFICATE_VERIFY_FAILED"),
    ):
        done = Host(tmp_path / "host", broker_url=url, prefix=namespaces["extractor"]).run("worker", "extractor")
        assert done.returncode == 2 and cause in done.stderr and "s3cret" not in done.stderr
