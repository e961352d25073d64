import subprocess
import sys

import pytest

from tests.client.server.harness import photo, until

pytestmark = pytest.mark.slow

CHECKS = "not_a_server_error,status_code_conformance,content_type_conformance,response_schema_conformance"


def test_schemathesis_finds_no_server_error(server, tmp_path):
    server.http.post("/photos", files={"photos": ("known.jpg", photo("chelsea"))}).raise_for_status()
    files = [("file", ("a.csv", b"source,image\na dog runs,1.jpg\n")), ("photos", ("1.jpg", photo("chelsea")))]
    draft, ended = (server.http.post("/documents", files=files).json()["id"] for _ in range(2))
    server.http.post(f"/documents/{ended}/start", json={"targets": ["de"]}).raise_for_status()
    until(lambda: server.http.get(f"/documents/{ended}").json()["finished"])
    row = server.http.get(f"/documents/{ended}/rows").json()["rows"][0]["id"]
    # Random ids would never get past a 404.
    known = {
        "rows|result|terms|glossary|resume": f'id = "{ended}", row = "{row}"',
        "photos|preview|start": f'id = "{draft}"',
    }
    rules = (
        f'[[operations]]\ninclude-path-regex = "^/documents/.*({paths})"\nparameters = {{ {values} }}\n'
        for paths, values in known.items()
    )
    (tmp_path / "schemathesis.toml").write_text("".join(rules))
    arguments = ["--checks", CHECKS, "--max-examples", "30", "--seed", "1", "--request-timeout", "120"]
    arguments += ["--phases", "examples,coverage,fuzzing", "--suppress-health-check", "all"]
    command = [sys.executable, "-c", "from schemathesis.cli import schemathesis; schemathesis()", "run", *arguments]
    done = subprocess.run([*command, f"{server.url}/openapi.json"], cwd=tmp_path, capture_output=True, text=True)
    print(done.stdout)
    assert done.returncode == 0, done.stdout + done.stderr
    operations = sum(map(len, server.http.get("/openapi.json").json()["paths"].values()))
    assert f"Tested: {operations}" in done.stdout
