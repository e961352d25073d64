"""Jobs that survive the death of any process. docs/jobs.md has the plan of this package."""
