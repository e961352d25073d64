"""Image in, record out."""
