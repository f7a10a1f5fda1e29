"""Which proxy reaches a server, by the rules of Go's HTTP client, which kubectl uses.

The standard library's rules differ: they know no address ranges, and NO_PROXY usually lists the
cluster's service range as one.
"""

from collections.abc import Mapping
from ipaddress import IPv4Address, IPv6Address, ip_address, ip_network
from urllib.parse import urlsplit

from nodesmith.kube.errors import CredentialsError


def choose_proxy(server: str, configured: str, environ: Mapping[str, str]) -> str | None:
    """Return the kubeconfig's proxy, else the environment's unless the server is exempt."""
    if configured:
        return _checked(configured, "proxy-url")
    url = urlsplit(server)
    variable = f"{url.scheme.upper()}_PROXY"
    proxy = _lookup(environ, variable)
    port = url.port or (443 if url.scheme == "https" else 80)
    if not proxy or _is_direct(url.hostname or "", port, _lookup(environ, "NO_PROXY")):
        return None
    return _checked(proxy if "://" in proxy else f"http://{proxy}", variable)


def _lookup(environ: Mapping[str, str], name: str) -> str:
    return (environ.get(name) or environ.get(name.lower(), "")).strip()


def _checked(proxy: str, setting: str) -> str:
    # The errors leave the URL out, as it may hold a password.
    try:
        url = urlsplit(proxy)
        usable = url.scheme in ("http", "https") and bool(url.hostname) and url.port != 0
    except ValueError:
        usable = False
    if proxy.lower().startswith("socks"):
        raise CredentialsError(f"{setting} is a SOCKS proxy, which is not supported; use HTTP(S)")
    if not usable:
        raise CredentialsError(f"{setting} is not a proxy's URL; write it as http://HOST:PORT")
    return proxy


def _is_direct(host: str, port: int, no_proxy: str) -> bool:
    address = _address(host)
    if host == "localhost" or (address is not None and address.is_loopback):
        return True
    return any(_exempts(rule.strip(), host, port) for rule in no_proxy.lower().split(","))


def _exempts(rule: str, host: str, port: int) -> bool:
    if rule == "*":
        return True
    address = _address(host)
    if "/" in rule:
        try:
            return address is not None and address in ip_network(rule, strict=False)
        except ValueError:
            return False
    if _address(rule) is None:
        rule = rule.removesuffix(f":{port}").strip("[]")
    if address is not None:
        return address == _address(rule)
    if rule.startswith((".", "*.")):
        return host.endswith(rule.removeprefix("*"))
    return bool(rule) and (host == rule or host.endswith(f".{rule}"))


def _address(host: str) -> IPv4Address | IPv6Address | None:
    try:
        return ip_address(host)
    except ValueError:
        return None
