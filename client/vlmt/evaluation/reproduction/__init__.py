"""The paper's Table 1 from a Multi30k folder. ``docs/how-it-works/evaluation.md`` says what the rows share."""
