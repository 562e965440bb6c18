"""The model: encoder, backbone and head, and its checkpoint."""
