"""The routes: the topics page, metrics and health."""

from collections.abc import Callable
from html import escape
from typing import Literal

from prometheus_client import CollectorRegistry
from prometheus_client.exposition import choose_encoder
from starlette.applications import Starlette
from starlette.requests import Request
from starlette.responses import HTMLResponse, JSONResponse, Response
from starlette.routing import Route

from topictide.engine.reader import Reader
from topictide.web.metrics import live_topics
from topictide_client.v1 import topic_service_pb2 as pb

Phase = Literal["starting", "serving", "stopping", "failed"]
HEALTH_PATHS = ("/healthz", "/readyz")

_PAGE = """<!doctype html>
<html lang="en">
<meta charset="utf-8">
<meta name="viewport" content="width=device-width, initial-scale=1">
<meta name="color-scheme" content="light dark">
<title>topictide</title>
<h1>topictide</h1>
<p>{documents:,} documents, {topics} live topics. <a href="metrics">Metrics</a></p>
<table cellpadding="4">
<tr align="left"><th>Topic<th>Share<th>Label<th>Words
{rows}
</table>
</html>
"""


def create_app(
    reader: Reader, registry: CollectorRegistry, phase: Callable[[], Phase]
) -> Starlette:
    def page(request: Request) -> Response:
        topics = sorted(live_topics(reader, words=10), key=lambda topic: -topic.share)
        rows = "\n".join(
            f"<tr><td>{topic.topic_id}<td>{topic.share:.1%}<td>{escape(topic.label)}"
            f"<td>{escape(' '.join(word.word for word in topic.words))}"
            for topic in topics
        )
        documents = reader.get_status(pb.GetStatusRequest()).documents
        return HTMLResponse(_PAGE.format(documents=documents, topics=len(topics), rows=rows))

    def metrics(request: Request) -> Response:
        encode, content_type = choose_encoder(request.headers.get("accept", ""))
        return Response(encode(registry), headers={"content-type": content_type})

    def health(*well: Phase) -> Callable[[Request], Response]:
        def answer(request: Request) -> Response:
            # A message may name brokers and paths, so strangers see only which part is unwell.
            problems = [
                {"component": problem.component}
                | ({"message": problem.message} if request.state.right else {})
                for problem in reader.get_status(pb.GetStatusRequest()).problems
            ]
            now = phase()
            return JSONResponse({"status": now, "problems": problems}, 200 if now in well else 503)

        return answer

    return Starlette(
        routes=[
            Route("/", page),
            Route("/metrics", metrics),
            Route("/healthz", health("starting", "serving", "stopping")),
            Route("/readyz", health("serving")),
        ]
    )
