"""Model Optimizer's old module paths."""
