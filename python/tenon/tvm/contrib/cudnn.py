"""`tvm.contrib.cudnn`: scripts ask whether it is there before they name it in a target."""

from tenon.tvm._absent import absent_members

__getattr__ = absent_members(__name__)


def exists() -> bool:
    return False
