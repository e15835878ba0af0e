"""Drives headless Chromium through its DevTools protocol, on pages that we serve ourselves."""

import base64
import functools
import json
import os
import runpy
import subprocess
import threading
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from http.server import SimpleHTTPRequestHandler, ThreadingHTTPServer
from pathlib import Path
from typing import IO, Any

FLAGS = [
    "--headless",
    "--no-sandbox",
    "--disable-gpu",
    "--remote-debugging-pipe",
    "--window-size=640,760",
    # It reaches nothing but our own server.
    "--disable-background-networking",
    "--no-proxy-server",
    "--host-resolver-rules=MAP * ~NOTFOUND, EXCLUDE 127.0.0.1",
]


@contextmanager
def served(folder: Path, is_isolated: bool) -> Iterator[str]:
    example = runpy.run_path(str(Path(__file__).parents[1] / "examples/web/serve.py"))
    handler = example["IsolatingHandler"] if is_isolated else SimpleHTTPRequestHandler
    with ThreadingHTTPServer(("127.0.0.1", 0), functools.partial(handler, directory=folder)) as server:
        threading.Thread(target=server.serve_forever, daemon=True).start()
        yield f"http://127.0.0.1:{server.server_port}/"
        server.shutdown()


class Page:
    def __init__(self, requests: IO[bytes], answers: IO[bytes]) -> None:
        self._requests, self._answers, self._unread, self._count = requests, answers, b"", 0
        self._session: dict[str, str] = {}
        self.version: str = self.ask("Browser.getVersion")["product"].partition("/")[2]
        target = self.ask("Target.createTarget", url="about:blank")
        self._session = self.ask("Target.attachToTarget", flatten=True, **target)
        self.ask("Page.enable")

    def _next(self, is_wanted: Callable[[Any], bool]) -> Any:
        while True:
            while b"\0" not in self._unread:
                if not (more := os.read(self._answers.fileno(), 1 << 20)):
                    raise RuntimeError("Chromium has ended")
                self._unread += more
            text, _, self._unread = self._unread.partition(b"\0")
            if is_wanted(message := json.loads(text)):
                return message

    def _send(self, method: str, **params: Any) -> None:
        self._count += 1
        message = {"id": self._count, "method": method, "params": params, **self._session}
        self._requests.write(json.dumps(message).encode() + b"\0")
        self._requests.flush()

    def ask(self, method: str, **params: Any) -> Any:
        self._send(method, **params)
        answer = self._next(lambda message: message.get("id") == self._count)
        if "error" in answer or "exceptionDetails" in answer["result"]:
            raise RuntimeError(answer)
        return answer["result"]

    def open(self, url: str) -> None:
        self._send("Page.navigate", url=url)
        self._next(lambda message: message.get("params", {}).get("frame", {}).get("url") == url)
        self._next(lambda message: message.get("method") == "Page.loadEventFired")

    def evaluate(self, body: str) -> Any:
        """Gives what the body of an async function returns."""
        late = "new Promise((_, fail) => setTimeout(() => fail(new Error(document.body.innerText)), 120000))"
        text = f"Promise.race([(async () => {{ {body} }})(), {late}])"
        answer = self.ask("Runtime.evaluate", expression=text, awaitPromise=True, returnByValue=True)
        return answer["result"].get("value")

    def text_once_it_has(self, words: str) -> str:
        return self.evaluate(f"""
            while (!document.body.innerText.includes({json.dumps(words)})) {{
                await new Promise((go) => setTimeout(go, 20));
            }}
            return document.body.innerText;""")

    def drop(self, path: Path) -> None:
        data = {"items": [], "files": [str(path)], "dragOperationsMask": 1}
        for kind in ("dragEnter", "dragOver", "drop"):
            self.ask("Input.dispatchDragEvent", type=kind, x=320, y=200, data=data)

    def save_screenshot(self, path: Path) -> None:
        path.write_bytes(base64.b64decode(self.ask("Page.captureScreenshot")["data"]))


@contextmanager
def chromium(folder: Path) -> Iterator[Page]:
    # The protocol's pipes are its files 3 and 4.
    script = 'exec chromium "$@" 3<&0 4>&1 >/dev/null 2>&1'
    command = ["sh", "-c", script, "sh", *FLAGS, f"--user-data-dir={folder}"]
    with subprocess.Popen(command, stdin=subprocess.PIPE, stdout=subprocess.PIPE) as process:
        assert process.stdin and process.stdout
        try:
            yield Page(process.stdin, process.stdout)
        finally:
            process.terminate()
