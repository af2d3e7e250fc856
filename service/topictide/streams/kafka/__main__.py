"""The reader process. `KafkaSource` starts it, and names the descriptors of its two pipes."""

import gc
import os
import signal
import sys
import threading
from multiprocessing.connection import Connection

from topictide.allocator import reuse_memory


def _exit_with_parent(news: Connection) -> None:
    news.poll(None)  # the parent sends nothing more, so this returns when its end closes
    os._exit(0)


def main() -> None:
    # The service decides when reading stops, even if a signal reaches all of its processes.
    signal.signal(signal.SIGINT, signal.SIG_IGN)
    signal.signal(signal.SIGTERM, signal.SIG_IGN)
    batches, news = os.fdopen(int(sys.argv[1]), "wb"), Connection(int(sys.argv[2]))
    reuse_memory()

    from topictide.streams.kafka.link import Link
    from topictide.streams.kafka.reader import Reader

    settings, positions = news.recv()
    threading.Thread(target=_exit_with_parent, args=(news,), daemon=True).start()
    link = Link(batches, news)
    try:
        reader = Reader(settings, positions, link)
        gc.freeze()
        reader.run()
    except Exception as error:
        link.fail(error)
    os._exit(1)


if __name__ == "__main__":
    main()
