"""The HTTP API and the page. ``docs/http.md`` is their manual."""
