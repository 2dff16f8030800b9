"""A worker process: pickled jobs come in on standard input, and rows go out on standard output."""

import os
import pickle
import sys
from contextlib import suppress

from symloss.batch.where import FilterError


def serve() -> None:
    requests, replies = sys.stdin.buffer, os.fdopen(sys.stdout.fileno(), "wb")
    sys.stdout = sys.stderr  # Nothing else may be written among the replies.
    reply: object = "ready"
    with suppress(EOFError, BrokenPipeError, pickle.UnpicklingError):  # The parent has gone.
        while True:
            replies.write(pickle.dumps(reply))
            replies.flush()
            job, item = pickle.load(requests)
            try:
                reply = job.attempt(item)
            except FilterError as error:
                reply = error
    os._exit(0)  # An ordinary exit would try the closed pipe again.


if __name__ == "__main__":
    serve()
