import os
import subprocess

import jsonschema
import openapi_spec_validator
from rig import BIN, ROOT, free_port, get, run, running, until, wait_for


def test_workers_speak_https_through_the_manuals_nginx_config(tmp_path):
    plain = f"127.0.0.1:{free_port()}"
    secure = free_port()
    names = ["-subj", "/CN=localhost", "-addext", "subjectAltName=DNS:localhost"]
    files = ["-keyout", tmp_path / "key.pem", "-out", tmp_path / "fullchain.pem"]
    run(
        "openssl",
        "req",
        "-x509",
        "-newkey",
        "rsa:2048",
        "-nodes",
        "-addext",
        "basicConstraints=CA:FALSE",
        *names,
        *files,
    )
    site = (ROOT / "docs/examples/nginx.conf").read_text().replace("/etc/ssl/spar", str(tmp_path))
    site = site.replace("127.0.0.1:7727", plain).replace("listen 443", f"listen 127.0.0.1:{secure}")
    main = f"daemon off; master_process off; pid {tmp_path}/pid; error_log stderr; events {{}} http {{ {site} }}"
    (tmp_path / "nginx.conf").write_text(main)
    url = f"https://localhost:{secure}"
    run_dir = tmp_path / "run"
    env = os.environ | {"SPAR_SERVER": url, "SPAR_TOKEN_FILE": str(run_dir / "token")}
    trusting = env | {"SSL_CERT_FILE": str(tmp_path / "fullchain.pem")}
    flags = ["--run", run_dir, "--listen", plain, "--game=tictactoe", "--allow-host=localhost"]

    with running(BIN / "spar-server", *flags), running("nginx", "-c", tmp_path / "nginx.conf"):
        until(f"http://{plain}", "the server")

        def status(env):
            return subprocess.run([BIN / "spar", "status"], env=env, capture_output=True, text=True)

        wait_for("the proxy", lambda: status(trusting).returncode == 0)
        assert "certificate" in status(env).stderr
        with running(BIN / "spar-selfplay", "--threads=1", env=trusting), running(BIN / "spar-optimizer", env=trusting):
            until(f"http://{plain}", "training", lambda now: now["generation"] > 1)


def test_the_openapi_document_is_valid_and_describes_what_is_served(tmp_path):
    address = f"127.0.0.1:{free_port()}"
    run(BIN / "spar", "train", "--run", tmp_path, "--listen", address, "--game=tictactoe", "--set=stop.steps=100")
    with running(BIN / "spar-server", "--run", tmp_path, "--listen", address):
        until(f"http://{address}", "the server")
        document = get(f"http://{address}", "openapi.json")
        openapi_spec_validator.validate(document)
        assert document["components"]["schemas"]["Role"]["enum"][0] == "selfplay"
        routes = "status generations matches ladder inference-servers history events settings games board line"
        for route in [*routes.split(), "exhibition"]:
            schema = document["paths"][f"/api/v1/{route}"]["get"]["responses"]["200"]["content"]["application/json"]
            jsonschema.validate(
                get(f"http://{address}", route), schema["schema"] | {"components": document["components"]}
            )
