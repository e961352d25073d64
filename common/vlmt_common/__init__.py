"""What the extractor, the translator and the client share. Nothing here imports torch."""
