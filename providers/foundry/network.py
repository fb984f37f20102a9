"""Proxies and certificate authorities, as the environment and the operating system set them."""

import os
import ssl
import sys
import urllib.request
from functools import cached_property
from pathlib import Path
from typing import NamedTuple

import httpx
from socksio import SOCKSError

from azeval.schemas.errors import AzevalError

_TIMEOUT = httpx.Timeout(60, connect=10)
_CA_FILE_VARIABLES = ("SSL_CERT_FILE", "REQUESTS_CA_BUNDLE", "CURL_CA_BUNDLE")


class Proxy(NamedTuple):
    url: str
    origin: str  # where it was set; messages name this, since the URL can hold a password


class Internet:
    """Makes the HTTP clients for Foundry and its storage."""

    @cached_property
    def _ssl_context(self) -> ssl.SSLContext:
        return ssl_context()

    def client(self, url: httpx.URL) -> httpx.Client:
        # httpx would read the variables itself, but it fails on any that it cannot parse, even for another host.
        proxy, verify = proxy_for(url), self._ssl_context
        if proxy is None:
            return httpx.Client(verify=verify, trust_env=False, timeout=_TIMEOUT)
        try:
            proxy_tls = verify if proxy.url.lower().startswith("https:") else None
            through = httpx.Proxy(proxy.url, ssl_context=proxy_tls)
            return httpx.Client(proxy=through, verify=verify, trust_env=False, timeout=_TIMEOUT)
        except (ValueError, httpx.InvalidURL) as error:
            fix = "Write it as http://HOST:PORT, https://HOST:PORT or socks5://HOST:PORT, and URL-encode any password."
            raise AzevalError(f"{proxy.origin} is not a proxy address.", fix, code="unreachable") from error


def loopback_client(_: httpx.URL) -> httpx.Client:
    """Loopback needs neither a proxy nor the time that it takes to load certificates."""
    return httpx.Client(verify=ssl.SSLContext(ssl.PROTOCOL_TLS_CLIENT), trust_env=False, timeout=_TIMEOUT)


def client_for(url: httpx.URL) -> httpx.Client:
    """For a server that may be on this machine or anywhere else."""
    is_loopback = url.scheme == "http" and url.host in ("localhost", "127.0.0.1", "::1")
    return loopback_client(url) if is_loopback else Internet().client(url)


def why_unreachable(address: str) -> str | None:
    """None if a server responds there, whatever it says."""
    url = httpx.URL(address)
    try:
        with client_for(url) as client:
            client.options(url, timeout=5)
    except (httpx.RequestError, SOCKSError) as error:
        return str(error) or type(error).__name__
    return None


def proxy_for(url: httpx.URL) -> Proxy | None:
    proxies = urllib.request.getproxies()
    scheme = next((scheme for scheme in (url.scheme, "all") if proxies.get(scheme)), None)
    if scheme is None or urllib.request.proxy_bypass(url.host):
        return None
    names = (f"{scheme}_proxy", f"{scheme}_proxy".upper())
    origin = next((name for name in names if os.environ.get(name)), "the system's proxy setting")
    address = proxies[scheme].strip()
    return Proxy(address if "://" in address else f"http://{address}", origin)


def ssl_context() -> ssl.SSLContext:
    """Trusts the system's store, and the files that the variables name or, without one, the public authorities."""
    import certifi
    import truststore

    context: ssl.SSLContext
    if sys.platform == "linux":  # OpenSSL's store is the system's, and truststore would reload it for each connection
        context = ssl.SSLContext(ssl.PROTOCOL_TLS_CLIENT)
        context.load_default_certs()
    else:
        context = truststore.SSLContext(ssl.PROTOCOL_TLS_CLIENT)
    named = {name: os.environ[name] for name in _CA_FILE_VARIABLES if os.environ.get(name)}
    for name, path in (named or {"certifi": certifi.where()}).items():
        try:
            if Path(path).is_dir():
                context.load_verify_locations(capath=path)
            else:
                context.load_verify_locations(cafile=path)
        except OSError as error:
            reason = "it holds no PEM certificate" if isinstance(error, ssl.SSLError) else error.strerror
            message = f"{name} names `{path}`, which cannot be used: {reason}."
            raise AzevalError(message, "Point it at a PEM file, or unset it.", code="unreachable") from error
    if folder := os.environ.get("SSL_CERT_DIR"):
        context.load_verify_locations(capath=folder)
    return context


def is_untrusted_certificate(error: BaseException | None) -> bool:
    while error and not isinstance(error, ssl.SSLCertVerificationError):
        error = error.__cause__ or error.__context__
    return error is not None


def connection_advice(url: httpx.URL, error: BaseException) -> str:
    if is_untrusted_certificate(error):
        return (
            "If your company inspects HTTPS traffic, add its CA to the system's certificate store, "
            "or set SSL_CERT_FILE or REQUESTS_CA_BUNDLE to its PEM file."
        )
    if proxy := proxy_for(url):
        return f"The request went to the proxy in {proxy.origin}. Check that, or add {url.host} to NO_PROXY."
    return "Check the endpoint and the network. If you need a proxy, set HTTPS_PROXY."
