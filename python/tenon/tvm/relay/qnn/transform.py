"""`tvm.relay.qnn.transform`. Tenon builds QNN's operators as they are, so nothing needs to lower them first."""

from tenon.tvm.relay.transform import left_to_build

CanonicalizeOps, Legalize = left_to_build("CanonicalizeOps"), left_to_build("QnnLegalize")
