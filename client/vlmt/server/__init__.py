"""The HTTP API and the page. ``docs/reference/http.md`` is their manual."""
