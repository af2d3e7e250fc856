"""The reader process. `KafkaSource` starts it, and names the descriptors of its two pipes."""

import gc
import os
import signal
import sys
import threading
import traceback
from multiprocessing.connection import Connection


def _exit_with_parent(news: Connection) -> None:
    news.poll(None)  # the parent sends nothing more, so this returns when its end closes
    os._exit(0)


def main() -> None:
    # The service decides when reading stops, even if a signal reaches all of its processes.
    signal.signal(signal.SIGINT, signal.SIG_IGN)
    signal.signal(signal.SIGTERM, signal.SIG_IGN)
    batches, news = Connection(int(sys.argv[1])), Connection(int(sys.argv[2]))

    from topictide.errors import TopictideError
    from topictide.streams.kafka.link import Link
    from topictide.streams.kafka.reader import Reader

    settings, positions = news.recv()
    threading.Thread(target=_exit_with_parent, args=(news,), daemon=True).start()
    link = Link(batches, news)
    gc.freeze()
    try:
        Reader(settings, positions, link).run()
    except TopictideError as error:
        link.hand_on(error)
    except Exception as error:
        # Its message might quote a document, so only its kind and place are told.
        place = traceback.extract_tb(error.__traceback__)[-1]
        link.hand_on(RuntimeError(f"{type(error).__name__} at {place.filename}:{place.lineno}"))
    link.finish()
    os._exit(1)


if __name__ == "__main__":
    main()
