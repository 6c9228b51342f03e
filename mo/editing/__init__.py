"""The editing flags: cutting a model, changing its inputs, and adding preprocessing."""
