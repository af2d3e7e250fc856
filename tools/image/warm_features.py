"""Compile the kernels that the main job never reaches: each method, and each feature.

The learning kernel is compiled anew for each method, with and without regularizers. --quick leaves
out those pairs, but for the default method's. It imports nothing from the checkout.
"""

import sys
import tempfile
from pathlib import Path

import numpy as np

from topictide.cli.main import run
from topictide.model.ledger import Ledger
from topictide.model.methods.catalogue import METHODS
from topictide.settings import Settings

TEXT = "Café prices in 東京"


def command(*arguments: object) -> None:
    if run(list(map(str, arguments))):
        sys.exit(f"topictide {arguments[0]} failed")


def fit_and_infer(documents: Path, *flags: str) -> str:
    state = f"--state={tempfile.mkdtemp(dir=documents.parent)}/state"
    command("fit", documents, state, "--passes=2", *flags)
    command("mixture", TEXT, state, "--intervals", "--tokens")
    return state


def main() -> None:
    Ledger(np.zeros(1, np.uint8), 16).fade(1e-20)  # as after some forty rounds
    with tempfile.TemporaryDirectory() as folder:
        documents = Path(folder, "documents.jsonl")
        command("generate", f"--output={documents}", "--documents=200", "--length=20")
        state = fit_and_infer(documents, "--topics=4", "--levels=2", "--index=100")
        command("evaluate", documents, state, "--window=10")
        for name, method in METHODS.items():
            flags = f"--method={name}", f"--topics={min(4, method.most_topics)}"
            fit_and_infer(documents, *flags)
            if name == Settings.model_fields["method"].default or "--quick" not in sys.argv:
                # Of the regularizers, only sparse-topics has an inference kernel of its own.
                for regularizer in ("sparse-topics", "smooth"):
                    if not {regularizer, "regularize"} & set(method.refuses):
                        fit_and_infer(documents, *flags, f"--regularize={regularizer}=0.5")


if __name__ == "__main__":
    main()
