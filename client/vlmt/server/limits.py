"""How much one request may hold, and how much work may wait. ``docs/reference/http.md`` states each of these."""

MAX_TEXTS = 1_000
MAX_REQUEST_CHARACTERS = 100_000
MAX_ALTERNATIVES = 10
MAX_BEAM = 16
MAX_ID_CHARACTERS = 1_000

MAX_FIELD_BYTES = 4 << 20  # of a body apart from its files
MAX_BYTES_BEFORE_KEY = 4 << 20  # of a body that gives the key as a field
MAX_FIELDS = 3 * MAX_TEXTS
MAX_PHOTO_REQUEST_BYTES = 256 << 20
MAX_PHOTOS = 64  # ingested by one request
MAX_JOB_BYTES = 8 << 30
MAX_JOB_FILES = 50_000
MAX_JOB_ROWS = 1_000_000
MAX_REVIEW_ROWS = 1_000
MAX_OPEN_REVIEWS = 4  # files that stay in memory; another is read again when it is asked for
MAX_DRAFT_TERMS = 1_000
MAX_TARGETS = 100
HEADER_SECONDS = 20  # for a request's line and headers
SILENT_SECONDS = 60  # that a client may pause in the middle of a body

MAX_OPEN_REQUESTS = 256
MAX_OPEN_JOBS = 16
MAX_WAITING_COST = 200_000  # characters of text, translated with the default beam
