"""Whether a model uses the photo. ``docs/evaluation.md`` gives the method of each measure."""
