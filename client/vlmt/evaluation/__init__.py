"""Whether a model uses the photo. ``docs/how-it-works/evaluation.md`` gives the method of each measure."""
