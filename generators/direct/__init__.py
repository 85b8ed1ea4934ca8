"""The source of models that the converter cannot emit, which are written directly."""
