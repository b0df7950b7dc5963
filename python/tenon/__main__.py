"""The `tenon` command as pip installs it: the C program, in a process where Python's libraries read its formats."""

import ctypes
import os
import signal
import sys

from tenon._binding.library import find_library
from tenon._command.hook import Frameworks


def main() -> int:
    # Python takes these signals for itself, and would act on them only once the command had ended.
    if sys.platform != "win32":
        for number in (signal.SIGPIPE, signal.SIGXFSZ):
            signal.signal(number, signal.SIG_DFL)
    if signal.getsignal(signal.SIGINT) is signal.default_int_handler:
        signal.signal(signal.SIGINT, signal.SIG_DFL)
    words = [os.fsencode(word) for word in sys.argv]
    command = ctypes.CDLL(str(find_library("libtenon_command")))
    return command.tenon_main(len(words), (ctypes.c_char_p * (len(words) + 1))(*words), Frameworks())


if __name__ == "__main__":
    sys.exit(main())
