"""`tvm.relay.annotation`: hints to TVM's passes, which leave their operands as they are."""

from tenon.tvm._absent import absent_members
from tenon.tvm._ir.operators import functions_in

globals().update(functions_in("annotation"))
__getattr__ = absent_members(__name__)
