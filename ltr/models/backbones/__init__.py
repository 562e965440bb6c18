"""The networks between the encoder and the head, one module each."""
