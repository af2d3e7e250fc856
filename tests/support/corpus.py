"""Documents with planted themes, whose right answers are known."""

import json
import random
from datetime import UTC, datetime, timedelta

THEMES = {
    "sport": "goal match league coach striker stadium referee season penalty trophy keeper derby",
    "money": "bank shares profit market dividend investor bond inflation merger loan stock trader",
    "health": "doctor patient vaccine clinic nurse surgery therapy symptom hospital dose ward cure",
    "weather": "storm rain flood wind forecast cloud drought frost thunder snow humid gale",
}
NEW_THEMES = {
    "volcano": "volcano lava eruption crater magma ashfall caldera sulphur",
    "comet": "comet orbit telescope nucleus astronomer perihelion meteor observatory",
}
START = datetime(2024, 1, 1, tzinfo=UTC)


def text_about(theme, rng=None, words=20):
    rng = rng or random.Random(0)
    return " ".join(rng.choices((THEMES | NEW_THEMES)[theme].split(), k=words))


def records(count, days=None, seed=0, themes=tuple(THEMES), first_day=0):
    """Records on the themes in turn, spread evenly over `days`, or undated."""
    rng = random.Random(f"{seed} {first_day}")
    made = []
    for number in range(count):
        theme = themes[number % len(themes)]
        record = {"id": f"{theme}-{seed}-{first_day}-{number}", "text": text_about(theme, rng)}
        if days:
            moment = START + timedelta(days=first_day + days * number / count)
            record["timestamp"] = moment.isoformat()
        made.append(record)
    return made


def write_jsonl(path, rows):
    path.write_text("".join(json.dumps(row) + "\n" for row in rows))
    return path
