"""The C library as Python sees it: its functions, errors, arrays and codecs."""
