"""The real azd, kept on loopback: no telemetry, a made-up sign-in, no public registry, and a proxy that refuses all."""

import base64
import json
import os
import subprocess
import threading
from contextlib import contextmanager
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

from tests.support.folder import REPOSITORY, Result

SUBSCRIPTION = "00000000-0000-0000-0000-000000000001"


class _SignInAndProxy(BaseHTTPRequestHandler):
    """Any request but the one for a token gets 501."""

    def do_POST(self):
        self.rfile.read(int(self.headers.get("Content-Length", 0)))
        if not self.path.startswith("/token"):
            return self.send_error(501)
        parts = ({"alg": "none"}, {"oid": "user", "tid": "tenant"}, "")
        token = ".".join(base64.urlsafe_b64encode(json.dumps(part).encode()).decode().rstrip("=") for part in parts)
        self.send_response(200)
        self.end_headers()
        return self.wfile.write(
            json.dumps({"status": "success", "token": token, "expiresOn": "2099-01-01T00:00:00Z"}).encode()
        )

    def log_message(self, *_):
        pass


@contextmanager
def offline_variables(home):
    """What azd needs in its process to stay on this machine, with its settings under `home`."""
    (config := home / "azd").mkdir(parents=True)
    (registry := home / "registry.json").write_text('{"extensions": []}')
    source = {"name": "none", "type": "file", "location": str(registry)}
    (config / "config.json").write_text(json.dumps({"extension": {"sources": {"none": source}}}))
    with ThreadingHTTPServer(("127.0.0.1", 0), _SignInAndProxy) as server:
        threading.Thread(target=server.serve_forever, daemon=True).start()
        address = f"http://127.0.0.1:{server.server_port}"
        try:
            yield {
                "AZURE_DEV_COLLECT_TELEMETRY": "no",
                "AZD_SKIP_UPDATE_CHECK": "true",
                "AZD_SKIP_FIRST_RUN": "true",
                "AZD_CONFIG_DIR": str(config),
                "AZD_AUTH_ENDPOINT": address,
                "AZD_AUTH_KEY": "key",
                "AZD_DEBUG_SYNTHETIC_SUBSCRIPTION": SUBSCRIPTION,
                "AZD_BICEP_TOOL_PATH": "/bin/true",
                **dict.fromkeys(("HTTPS_PROXY", "https_proxy", "HTTP_PROXY", "http_proxy"), address),
                **dict.fromkeys(("NO_PROXY", "no_proxy"), "127.0.0.1,localhost"),
                "PYTHONPATH": str(REPOSITORY),
            }
        finally:
            server.shutdown()


def azd(folder, *arguments, code=0):
    """Only with `offline_variables` in this process."""
    assert os.environ["AZURE_DEV_COLLECT_TELEMETRY"] == "no"
    ended = subprocess.run(
        ["azd", *map(str, arguments)], cwd=folder.path, stdin=subprocess.DEVNULL, capture_output=True, text=True
    )
    result = Result(ended.returncode, ended.stdout, ended.stderr)
    assert code in (None, result.code), f"exit {result.code}\n{result.text}"
    return result


def add_environment(folder, name, endpoint):
    """The last one added is the default."""
    values = {
        "AZURE_ENV_NAME": name,
        "AZURE_SUBSCRIPTION_ID": SUBSCRIPTION,
        "AZURE_LOCATION": "westus",
        "AZURE_RESOURCE_GROUP": "group",
        "FOUNDRY_PROJECT_ENDPOINT": endpoint,
    }
    folder.write(f".azure/{name}/.env", "".join(f'{key}="{value}"\n' for key, value in values.items()))
    folder.write(".azure/config.json", {"version": 1, "defaultEnvironment": name})
