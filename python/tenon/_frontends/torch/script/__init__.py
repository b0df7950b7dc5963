"""TorchScript, which is replayed under torch.export."""
