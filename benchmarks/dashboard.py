"""The dashboard in Chromium, on a large model with a long history."""

import gzip
import json
import os
import shutil
from collections.abc import Iterator
from datetime import UTC, datetime, timedelta
from pathlib import Path
from urllib.request import urlopen

from benchmarks import runs
from benchmarks.figures import Figure
from tools.screenshot import page_served

_TOPICS, _SLICES = 200, 1000
_VIEWS = {
    "The map": "map",
    "A topic": "topic/{topic}",
    "A topic in a past slice": "topic/{topic}?at={middle}",
    "A word": "word?w=president",
}
_START = datetime(2020, 1, 1, tzinfo=UTC)
# The page looks at each frame itself, as Playwright's own wait soon looks only every 500 ms.
_PAINTED = """new Promise((done, fail) => {
    const look = () => document.querySelector("main[aria-busy=false] figure svg")
        ? setTimeout(() => done(performance.now()))
        : performance.now() < 30000 ? requestAnimationFrame(look) : fail("Nothing was drawn.");
    requestAnimationFrame(look);
})"""


def dashboard(folder: Path, seeds: range) -> Iterator[Figure]:
    """`headlines`, in order, dealt into 1,000 daily slices at 200 topics. Seconds from opening a
    view in a new tab until it is painted, on a service that has just started."""
    path = _dealt(folder)
    rounds = []
    for seed in seeds:
        flags = f"--topics={_TOPICS}", "--slice=1d", "--passes=1", f"--seed={seed}"
        rounds.append(runs.apart(_timings, runs.fit(path, *flags).state))
    for name in rounds[0]:
        target = ("≤", 1) if name == "First view, s" else None
        yield Figure(name, [each[name] for each in rounds], target)


def _dealt(folder: Path) -> Path:
    with gzip.open(Path(os.environ["TOPICTIDE_CORPORA"], "headlines.jsonl.gz"), "rt") as lines:
        texts = [json.loads(line)["text"] for line in lines]
    path = folder / "dealt.jsonl"
    with path.open("w") as file:
        for number, text in enumerate(texts):
            day = _START + timedelta(days=number * _SLICES // len(texts))
            print(json.dumps({"text": text, "timestamp": day.isoformat()}), file=file)
    return path


def _timings(state: Path) -> dict[str, float]:
    from playwright.sync_api import sync_playwright

    with (
        sync_playwright() as driver,
        driver.chromium.launch(executable_path=shutil.which("chromium")) as browser,
        page_served("serve", f"--state={state}", "--log-level=error", ready="Metrics") as address,
    ):

        def seconds_for(view: str) -> float:
            page = browser.new_page(viewport={"width": 1440, "height": 900})
            page.goto(f"{address}#/{view}", wait_until="commit")
            seconds = page.evaluate(_PAINTED) / 1000
            page.close()
            return float(seconds)

        figures = {"First view, s": seconds_for(""), "The same in a second tab, s": seconds_for("")}
        with urlopen(f"{address}api/views/overview") as response:
            body = response.read()
        overview = json.loads(body)
        topic = next(each["id"] for each in overview["topics"] if each["retired"] is None)
        middle = int((_START + timedelta(days=_SLICES // 2)).timestamp())
        for name, view in _VIEWS.items():
            figures[f"{name}, s"] = seconds_for(view.format(topic=topic, middle=middle))
    report = state.with_name("report.html")
    return figures | {
        "Slices": overview["slices"],
        "Topics, with the retired ones": len(overview["topics"]),
        "The overview's JSON, kB": len(body) / 1000,
        "`report`, s": runs.whole_command("report", str(report), f"--state={state}")[0],
        "The report, MB": report.stat().st_size / 1e6,
    }
