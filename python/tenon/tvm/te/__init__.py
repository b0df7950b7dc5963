"""`tvm.te`: operators that the user defines, element by element."""

from tenon.tvm import tir
from tenon.tvm._absent import absent_members
from tenon.tvm._ir.scalar import SizeVar as size_var
from tenon.tvm._ir.scalar import Var as var
from tenon.tvm._ir.scalar import const, max_value, min_value
from tenon.tvm._ir.tensors import Tensor, compute, placeholder, reduce_axis, reduction
from tenon.tvm.te._building import PrimFunc as create_prim_func
from tenon.tvm.te._building import Schedule, operator_text

globals().update(tir.FUNCTIONS)
__getattr__ = absent_members(__name__)

create_schedule, thread_axis = Schedule, var
sum, max, min = reduction("sum", "add"), reduction("max", "maximum"), reduction("min", "minimum")
