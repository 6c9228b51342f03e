"""--compress_weights. No conversion searches this folder, so only those that ask for it import it."""
