"""Text and records in, text out."""
