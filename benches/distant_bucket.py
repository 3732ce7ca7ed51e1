"""A run on cells in a bucket, with and without a delay on each request. The bucket is a server on the loopback."""

import os
import threading
import time
from email.utils import formatdate
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from pathlib import Path
from typing import Any
from urllib.parse import parse_qs, unquote, urlsplit

import screens
import timing
from timing import Contender


class Bucket(ThreadingHTTPServer):
    """Serves the files of `folder` as the objects of any bucket, to be listed and read."""

    request_queue_size = 128

    def __init__(self, folder: Path, delay: float) -> None:
        super().__init__(("127.0.0.1", 0), Request)
        self.folder = folder
        self.delay = delay
        self.requests: list[str] = []
        threading.Thread(target=self.serve_forever, daemon=True).start()


class Request(BaseHTTPRequestHandler):
    protocol_version = "HTTP/1.1"
    disable_nagle_algorithm = True
    server: Bucket

    def do_GET(self) -> None:
        self.server.requests.append(f"{time.time():.3f} {self.command} {self.path} {self.headers['Range']}")
        time.sleep(self.server.delay)
        url = urlsplit(self.path)
        file = self.server.folder / unquote(url.path)[1:].partition("/")[2]
        if "list-type" in url.query:
            self.send_list(parse_qs(url.query).get("prefix", [""])[0])
        elif file.is_file():
            self.send_file(file)
        else:
            self.answer(404, {"Content-Length": 0})

    do_HEAD = do_GET

    def send_list(self, prefix: str) -> None:
        objects = "".join(
            f"<Contents><Key>{prefix}{file.name}</Key><Size>{file.stat().st_size}</Size><ETag>1</ETag>"
            "<LastModified>1970-01-01T00:00:00Z</LastModified></Contents>"
            for file in sorted((self.server.folder / prefix).glob("*.parquet"))
        )
        body = f"<ListBucketResult>{objects}</ListBucketResult>".encode()
        self.answer(200, {"Content-Length": len(body)})
        self.wfile.write(body)

    def send_file(self, file: Path) -> None:
        size = file.stat().st_size
        first, last = map(int, self.headers.get("Range", f"bytes=0-{size - 1}").removeprefix("bytes=").split("-"))
        about = {
            "Content-Range": f"bytes {first}-{last}/{size}",
            "ETag": 1,
            "Last-Modified": formatdate(0, usegmt=True),
        }
        self.answer(206 if "Range" in self.headers else 200, {"Content-Length": last + 1 - first, **about})
        if self.command == "GET":
            with file.open("rb") as content:
                self.connection.sendfile(content, first, last + 1 - first)

    def answer(self, status: int, headers: dict[str, object]) -> None:
        self.send_response(status)
        for name, value in headers.items():
            self.send_header(name, str(value))
        self.end_headers()

    def log_message(self, *_: Any, **__: Any) -> None:
        pass


def main() -> None:
    parser = timing.parser(__doc__, rounds=5)
    parser.add_argument("--delay", type=float, default=0.02, help="in seconds")
    args = parser.parse_args()
    program, out = timing.build() / "cytofusion", args.scratch / "results"
    os.environ.update(AWS_ACCESS_KEY_ID="any", AWS_SECRET_ACCESS_KEY="any", AWS_REGION="us-east-1")

    for plates, cells, features, layout in [(2, 500, 1000, "tidy"), (2, 500, 1000, "cytotable"), (20, 300, 50, "tidy")]:
        screen = screens.screen(args.scratch, plates, cells, features, layout)
        run: list[str | Path] = [program, "run", "s3://screen/cells", "--platemap", screen / "platemap.csv"]
        buckets = {"near": Bucket(screen, 0), "distant": Bucket(screen, args.delay)}
        contenders = [
            Contender(
                name,
                [
                    "env",
                    f"AWS_ENDPOINT_URL=http://127.0.0.1:{bucket.server_port}",
                    *run,
                    *screens.CONTROLS,
                    "--out",
                    out,
                ],
                out,
            )
            for name, bucket in buckets.items()
        ]
        timing.compare(screen.name, contenders, sorted((screen / "cells").glob("*.parquet")), args.rounds)
        print(f"\nRequests in a run: {len(buckets['distant'].requests) // args.rounds}")


if __name__ == "__main__":
    main()
