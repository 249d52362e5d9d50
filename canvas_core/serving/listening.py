"""Where a server listens."""

import ipaddress
import socket
import sys

from canvas_core.errors import InputError


def is_loopback(host: str) -> bool:
    try:
        return ipaddress.ip_address(host.strip("[]")).is_loopback
    except ValueError:
        return host == "localhost"


def reserve(host: str, port: int) -> socket.socket:
    """A socket that does not listen yet, so that a port in use is found out before a model is loaded."""
    # asyncio sends each token at once only on a socket that names TCP.
    place = socket.socket(socket.AF_INET6 if ":" in host else socket.AF_INET, socket.SOCK_STREAM, socket.IPPROTO_TCP)
    # For a restart within a minute. On Windows it would mean sharing the port.
    place.setsockopt(socket.SOL_SOCKET, socket.SO_REUSEADDR, sys.platform != "win32")
    try:
        place.bind((host.strip("[]"), port))
    except (OSError, TypeError) as error:
        place.close()
        raise InputError(
            f"Cannot listen on {host}, port {port}: it is in use or not this machine's. "
            "Choose another with --port or --host."
        ) from error
    return place


def url_of(place: socket.socket) -> str:
    host, port = place.getsockname()[:2]
    return f"http://[{host}]:{port}" if ":" in host else f"http://{host}:{port}"
