"""Opening the socket to one of the supervisor's ports."""

import asyncio
import os
import ssl
from pathlib import Path
from urllib.parse import urlsplit

from .errors import Disconnected

Folder = str | os.PathLike[str]

CONNECT_TIMEOUT = 10.0  # s, as long as the supervisor waits for a hello


async def open_socket(
    address: str, tls: Folder | None, certificate: str
) -> tuple[asyncio.StreamReader, asyncio.StreamWriter]:
    scheme, host, port = split_address(address, "tls", "tcp")
    context = tls_context(tls, certificate) if scheme == "tls" else None
    try:
        return await asyncio.wait_for(asyncio.open_connection(host, port, ssl=context), CONNECT_TIMEOUT)
    except (OSError, asyncio.TimeoutError) as error:
        raise Disconnected(f"cannot reach {address}: {str(error) or 'it does not answer'}") from error


def split_address(address: str, *schemes: str) -> tuple[str, str, int]:
    """Its scheme, which must be one of `schemes`, its host and its port."""
    url = urlsplit(address)
    if url.scheme not in schemes or not url.hostname or not url.port:
        raise ValueError(f"{address!r} is not " + " or ".join(f"{scheme}://HOST:PORT" for scheme in schemes))
    return url.scheme, url.hostname, url.port


def tls_context(tls: Folder | None, certificate: str) -> ssl.SSLContext:
    if tls is None:
        raise ValueError("a tls:// address needs the folder with the cell's certificates")
    authority, chain, key = (Path(tls, name) for name in ("ca.pem", f"{certificate}.pem", f"{certificate}.key"))
    # This context verifies the server's name, and trusts no authority but the one that it is given.
    context = ssl.SSLContext(ssl.PROTOCOL_TLS_CLIENT)
    context.minimum_version = ssl.TLSVersion.TLSv1_3
    try:
        context.load_verify_locations(authority)
        context.load_cert_chain(chain, key)
    except OSError as error:
        raise ValueError(f"cannot load {authority}, {chain} and {key}: {error}") from error
    return context
