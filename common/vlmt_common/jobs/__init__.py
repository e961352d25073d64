"""Jobs that survive the death of any process. docs/how-it-works/jobs.md has the plan of this package."""
