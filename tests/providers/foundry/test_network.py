"""Proxies and company CAs. The proxy is on loopback, and answers for the Foundry host itself."""

import os
import socketserver
import ssl
import threading
from contextlib import suppress
from dataclasses import replace

import httpx
import pytest
import trustme

from azeval.providers.foundry.identities import _entra_transport
from azeval.providers.foundry.network import proxy_for
from tests.support.foundry import ENDPOINT, Credential

HOST = httpx.URL(ENDPOINT).host
CA = trustme.CA()
EMPTY_LIST = b'HTTP/1.1 200 OK\r\nConnection: close\r\nContent-Length: 12\r\n\r\n{"data": []}'


class InspectingProxy(socketserver.BaseRequestHandler):
    """Speaks HTTP CONNECT or SOCKS5, connects to nothing, and shows a certificate from the company's CA."""

    def handle(self):
        client = self.request
        greeting = client.recv(4096)
        if self.server.refusal:
            return client.sendall(self.server.refusal)
        if greeting.startswith(b"\x05"):
            client.sendall(b"\x05\x00")
            client.recv(4096)
            client.sendall(b"\x05\x00\x00\x01" + bytes(6))
        else:
            client.sendall(b"HTTP/1.1 200 OK\r\n\r\n")
        with suppress(OSError), self.server.tls.wrap_socket(client, server_side=True) as tls:
            tls.recv(65536)
            tls.sendall(EMPTY_LIST)
        return None


@pytest.fixture(autouse=True)
def no_network_settings(monkeypatch):
    for name in list(os.environ):
        if name.upper().endswith(("_PROXY", "_CA_BUNDLE", "SSL_CERT_FILE", "SSL_CERT_DIR")):
            monkeypatch.delenv(name)


@pytest.fixture
def proxy(folder, service, monkeypatch):
    folder.endpoint, folder.wiring = ENDPOINT, replace(service.wiring, transport=None, credential=Credential(service))
    with socketserver.ThreadingTCPServer(("127.0.0.1", 0), InspectingProxy) as server:
        server.refusal, server.address = None, f"127.0.0.1:{server.server_address[1]}"
        server.tls = ssl.create_default_context(ssl.Purpose.CLIENT_AUTH)
        CA.issue_cert(HOST, "login.invalid").configure_cert(server.tls)
        monkeypatch.setenv("ALL_PROXY", f"http://{server.address}")
        threading.Thread(target=server.serve_forever, args=(0.01,), daemon=True).start()
        yield server
        server.shutdown()


@pytest.fixture
def ca_file(folder):
    return str(folder.write("company.pem", CA.cert_pem.bytes()))


@pytest.mark.parametrize("variable", ["SSL_CERT_FILE", "REQUESTS_CA_BUNDLE", "CURL_CA_BUNDLE"])
def test_a_company_ca_is_trusted_once_it_is_named(folder, proxy, ca_file, monkeypatch, variable):
    assert "REQUESTS_CA_BUNDLE" in folder.json("list", code=1)["error"]["suggestion"]
    monkeypatch.setenv(variable, ca_file)
    assert folder.json("list")["items"] == []


def test_sign_in_trusts_the_same_authorities(proxy, ca_file, monkeypatch):
    monkeypatch.setenv("SSL_CERT_FILE", ca_file)  # which requests does not read by itself
    assert _entra_transport().session.get("https://login.invalid/", timeout=5).json() == {"data": []}


@pytest.mark.parametrize("content", [None, "not a certificate"])
def test_a_bad_ca_file_names_its_variable(folder, proxy, monkeypatch, content):
    if content:
        folder.write("bad.pem", content)
    monkeypatch.setenv("REQUESTS_CA_BUNDLE", "bad.pem")
    assert "REQUESTS_CA_BUNDLE names `bad.pem`" in folder.json("list", code=1)["error"]["message"]


@pytest.mark.parametrize("scheme", ["socks5://", "socks5h://", ""])
def test_proxies_work_whatever_else_is_set(folder, proxy, ca_file, monkeypatch, scheme):
    monkeypatch.setenv("SSL_CERT_FILE", ca_file)
    monkeypatch.setenv("ALL_PROXY", scheme + proxy.address)
    monkeypatch.setenv("HTTP_PROXY", "ftp://not for https")
    monkeypatch.setenv("NO_PROXY", "fd00::/8,10.0.0.0/8,[::1]")
    assert folder.json("list")["items"] == []


@pytest.mark.parametrize("template", ["http://me:hunter2@{}", "socks5://me:hunter2@{}", "ftp://me:hunter2@{}", "{}x"])
def test_a_proxy_that_fails_is_named_without_its_password(folder, proxy, monkeypatch, template):
    proxy.refusal = b"HTTP/1.1 407 Proxy Authentication Required\r\nContent-Length: 0\r\n\r\n"
    monkeypatch.setenv("HTTPS_PROXY", template.format(proxy.address))
    text = folder.run("list", code=1).text
    assert "HTTPS_PROXY" in text and "hunter2" not in text


@pytest.mark.parametrize(("no_proxy", "is_used"), [(".azure.com", False), ("fd00::/8, azure.com", False), ("x", True)])
def test_no_proxy_is_obeyed(monkeypatch, no_proxy, is_used):
    monkeypatch.setenv("HTTPS_PROXY", "127.0.0.1:9")
    monkeypatch.setenv("NO_PROXY", no_proxy)
    assert (proxy_for(httpx.URL(ENDPOINT)) is not None) == is_used
