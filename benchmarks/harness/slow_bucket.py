"""A folder as the read-only S3 bucket `lake` on loopback, which waits before each reply and counts what it sends.

It shares the cores with what it serves, so it does as little as it can. moto takes milliseconds a request.
"""

import asyncio
import bisect
import threading
import time
from collections import Counter
from email.utils import formatdate
from pathlib import Path
from xml.sax.saxutils import escape

from aiohttp import web

_PAGE = 1000


class SlowBucket:
    def __init__(self, folder: Path, latency: float = 0.03, rate: float | None = None) -> None:
        """Past `rate` requests a second, it answers as S3 does when it throttles."""
        self._folder, self._latency, self._rate, self._free_at = folder, latency, rate, 0.0
        self.reset()
        loop = asyncio.new_event_loop()
        runner = web.ServerRunner(web.Server(self._reply, access_log=None, loop=loop))
        loop.run_until_complete(runner.setup())
        loop.run_until_complete(web.TCPSite(runner, "127.0.0.1", 0, backlog=1024).start())
        threading.Thread(target=loop.run_forever, daemon=True).start()
        self.aws_config = {
            "aws_endpoint_url": f"http://127.0.0.1:{runner.addresses[0][1]}",
            "aws_region": "us-east-1",
            "aws_access_key_id": "testing",
            "aws_secret_access_key": "testing",
        }

    def reset(self) -> None:
        """List the folder again, and count from zero."""
        paths = (path for path in self._folder.rglob("*") if path.is_file())
        self._files = {path.relative_to(self._folder).as_posix(): path.stat() for path in paths}
        self._keys = sorted(self._files)
        self.sent: Counter[str] = Counter()
        self.requests = self.throttled = 0

    async def _reply(self, request: web.BaseRequest) -> web.Response:
        await asyncio.sleep(self._latency)
        self.requests += 1
        if self._rate:
            now = time.monotonic()
            if self._free_at > now + 0.1:
                self.throttled += 1
                return web.Response(status=503, text="<Error><Code>SlowDown</Code></Error>")
            self._free_at = max(self._free_at, now) + 1 / self._rate
        key = request.path.removeprefix("/lake").removeprefix("/")
        if not key:
            return web.Response(text=self._listing(**request.query), content_type="application/xml")
        if not (status := self._files.get(key)):
            return web.Response(status=404, text="<Error><Code>NoSuchKey</Code></Error>")
        headers = {"ETag": f'"{status.st_mtime_ns}"', "Last-Modified": formatdate(0, usegmt=True)}
        if request.method == "HEAD":
            return web.Response(headers=headers | {"Content-Length": str(status.st_size)})
        start, end, _ = request.http_range.indices(status.st_size)
        with (self._folder / key).open("rb") as file:
            file.seek(start)
            body = file.read(end - start)
        self.sent[key] += len(body)
        if "Range" not in request.headers:
            return web.Response(body=body, headers=headers)
        span = {"Content-Range": f"bytes {start}-{end - 1}/{status.st_size}"}
        return web.Response(body=body, status=206, headers=headers | span)

    def _listing(self, prefix: str = "", delimiter: str = "", **query: str) -> str:
        after = query.get("continuation-token") or query.get("start-after") or query.get("marker", "")
        at = max(bisect.bisect_left(self._keys, prefix), bisect.bisect_right(self._keys, after))
        keys = self._keys[at : bisect.bisect_left(self._keys, prefix + "\uffff")]
        page = keys if delimiter else keys[:_PAGE]
        entries = dict.fromkeys(self._entry(key, key.find(delimiter or "\0", len(prefix))) for key in page)
        more = f"<NextContinuationToken>{escape(page[-1])}</NextContinuationToken>" if page != keys else ""
        truncated = f"<IsTruncated>{str(bool(more)).lower()}</IsTruncated><KeyCount>{len(entries)}</KeyCount>"
        return f"<ListBucketResult>{truncated}{more}{''.join(entries)}</ListBucketResult>"

    def _entry(self, key: str, folder_end: int) -> str:
        if folder_end >= 0:
            return f"<CommonPrefixes><Prefix>{escape(key[: folder_end + 1])}</Prefix></CommonPrefixes>"
        status = self._files[key]
        return (
            f'<Contents><Key>{escape(key)}</Key><Size>{status.st_size}</Size><ETag>"{status.st_mtime_ns}"</ETag>'
            "<LastModified>1970-01-01T00:00:00Z</LastModified></Contents>"
        )
