# No settings: the default model, for use as the first entry of `ltr compare`.
