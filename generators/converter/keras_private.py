"""Everything that opgrid takes from outside Keras's public API."""

import sys
import threading


def forget_layers() -> None:
    """Reset Keras's counters, which span graphs and whose names reach the model.

    `keras.backend.clear_session` does more, and cannot be called while a graph is being built.
    """
    if "keras" in sys.modules:
        from keras.src.backend.common import global_state

        global_state.GLOBAL_STATE_TRACKER = threading.local()
