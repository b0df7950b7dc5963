"""Makes `os.fork` wait while another thread holds a lock or is changing a state that the child would inherit."""

import os
import threading
import time

_POLL_SECONDS = 0.001

# A thread that forks holds the gate, so those that are busy finish and no others begin.
_gate = threading.RLock()
_busy: list[int] = []


class _Delay:
    """Any number of threads may be inside at once."""

    def __enter__(self) -> None:
        thread = threading.get_ident()
        if thread in _busy:
            _busy.append(thread)  # the fork is waiting for this thread, which must not wait for it in turn
        else:
            with _gate:
                _busy.append(thread)

    def __exit__(self, *_: object) -> None:
        _busy.remove(threading.get_ident())


def _wait_for_others() -> None:
    _gate.acquire()
    while set(_busy) - {threading.get_ident()}:
        time.sleep(_POLL_SECONDS)


fork_waits = _Delay()
if hasattr(os, "register_at_fork"):
    os.register_at_fork(before=_wait_for_others, after_in_parent=_gate.release, after_in_child=_gate.release)
