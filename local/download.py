"""Fetching a large archive: resumed if interrupted, and checked before it is used."""

import hashlib
import http.client
import shutil
import urllib.error
import urllib.request
from pathlib import Path

from tqdm import tqdm

from srekit.errors import SrekitError

TIMEOUT_SECONDS = 60


def md5(path: Path) -> str:
    with path.open("rb") as file:
        return hashlib.file_digest(file, "md5").hexdigest()


def _fetch_rest(url: str, partial: Path) -> None:
    have = partial.stat().st_size if partial.exists() else 0
    request = urllib.request.Request(url, headers={"Range": f"bytes={have}-"} if have else {})
    with urllib.request.urlopen(request, timeout=TIMEOUT_SECONDS) as response:
        resumed = response.status == http.HTTPStatus.PARTIAL_CONTENT
        with (
            partial.open("ab" if resumed else "wb") as file,
            tqdm.wrapattr(file, "write", total=response.length, desc=partial.stem, disable=None) as counted,
        ):
            shutil.copyfileobj(response, counted, 1 << 16)
        if response.length:  # bytes that were promised and never came
            raise ConnectionError("the connection closed early")


def download(url: str, path: Path, checksum: str) -> None:
    if path.exists():
        if md5(path) != checksum:
            raise SrekitError(f"{path}: its MD5 is not {checksum}; move it away and run again")
        return
    if not url.startswith(("http://", "https://", "file://")):
        raise SrekitError(f"{url}: is not a URL; give a --mirror that starts with https://")
    partial = path.with_name(f"{path.name}.partial")
    try:
        _fetch_rest(url, partial)
    except (urllib.error.URLError, http.client.HTTPException, ConnectionError, TimeoutError) as error:
        if getattr(error, "code", None) != http.HTTPStatus.REQUESTED_RANGE_NOT_SATISFIABLE:  # nothing was left to fetch
            raise SrekitError(f"{url}: {error}; run again to resume, or choose another --mirror") from None
    if md5(partial) != checksum:
        partial.unlink()
        raise SrekitError(f"{url}: the download's MD5 is not {checksum}; run again, or choose another --mirror")
    partial.rename(path)
