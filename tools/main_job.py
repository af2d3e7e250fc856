"""The main job through the installed package: fit, serve, Ingest and Infer.

It proves an installation, and leaves the kernels compiled. It imports nothing from the checkout.
"""

import json
import random
import re
import subprocess
import sys
import tempfile
from pathlib import Path

from topictide_client import Client

COMMAND = [sys.executable, "-m", "topictide"]
THEMES = [
    "goal match league coach striker stadium referee penalty trophy",
    "bank shares profit market dividend investor bond inflation merger",
    "storm rain flood wind forecast cloud drought frost thunder",
]
LATE_THEME = "volcano lava eruption crater magma ashfall caldera sulphur"


def write_news(path: Path) -> None:
    """A story breaks on the fifth day, so that the kernels of a birth run too."""
    rng = random.Random(0)
    with path.open("w") as file:
        for day in range(1, 7):
            for theme in ([*THEMES, LATE_THEME] if day >= 5 else THEMES) * 150:
                text = " ".join(rng.choices(theme.split(), k=20))
                print(json.dumps({"timestamp": f"2024-01-0{day}", "text": text}), file=file)


def call_service(address: str) -> None:
    with Client(address, timeout=300) as client:
        client.ingest([*THEMES, "Café prices in 東京"])
        for theme, result in zip(THEMES, client.infer(THEMES).results, strict=True):
            word = client.topic(result.topic_ids[0]).topic.words[0].word
            if word not in theme.split():
                sys.exit(f"Infer gave the topic of {word!r} for {theme!r}.")
            print(f"{theme}: topic {result.topic_ids[0]}")


def main() -> None:
    with tempfile.TemporaryDirectory() as folder:
        news, state = Path(folder, "news.jsonl"), ["--state", f"{folder}/state"]
        write_news(news)
        subprocess.run([*COMMAND, "fit", news, *state, "--topics=6", "--slice=1d"], check=True)
        serve = [*COMMAND, "serve", *state, "--grpc=127.0.0.1:0", "--http=127.0.0.1:0"]
        with subprocess.Popen(serve, stdout=subprocess.PIPE, text=True) as service:
            try:
                found = (re.search(r"gRPC +(\S+)", line) for line in service.stdout or [])
                call_service(next(filter(None, found))[1])
            finally:
                service.terminate()
                service.communicate()
        sys.exit(service.returncode)


if __name__ == "__main__":
    main()
