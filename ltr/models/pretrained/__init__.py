"""Pretrained text models. Only this package imports `transformers`, and only once one is in use."""
