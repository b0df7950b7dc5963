"""`tvm.error`: every refusal is a TenonError."""

from tenon._binding.error import TenonError as TVMError
from tenon.tvm._absent import absent_members

__all__ = ["TVMError"]
__getattr__ = absent_members(__name__)

DiagnosticError = InternalError = OpError = OpNotImplemented = OpAttributeInvalid = OpAttributeUnImplemented = TVMError
