"""`tvm.driver`."""

from tenon.tvm.driver import tvmc
from tenon.tvm.te._building import build, lower
