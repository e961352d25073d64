"""How large a caption file's parts may be. ``docs/reference/files.md`` states each of these."""

MAX_ROW_CHARACTERS = 20_000  # of a row's source, or its target: about 3,000 words
MAX_LINE_CHARACTERS = 1_000_000  # of a row with all its other columns, and of any one text in a document
MAX_COLUMNS = 16_384  # a spreadsheet's own limit
HEAD_ROWS = 100  # the header is among this many rows that are not empty
MAX_GLOSSARY_TERMS = 50_000
MAX_LEXICON_SENSES = 20_000
MAX_SENSE_CHARACTERS = 2_000  # of a lexicon's row
MAX_WORKBOOK_BYTES = 512 << 20  # of XML, unpacked
MAX_WORKBOOK_RATIO = 100  # unpacked to packed
MAX_PICTURE_BYTES = 2 << 30  # of a workbook's pictures, unpacked
MAX_WORKBOOK_PARTS = 50_000  # files in its zip
MAX_MARKDOWN_CHARACTERS = 2_000_000
MAX_TAG_CHARACTERS = 10_000_000  # of an HTML or XML tag, comment or script, which can embed a picture
MAX_NESTING = 100  # of XML elements, of JSON, and of Markdown's lists and quotations
MAX_SHEET_ROWS = 1_048_576  # a spreadsheet's own limit
MAX_CELL_CHARACTERS = 32_767  # likewise
MAX_PHOTO_ZIP_FILES = 200_000
MAX_PHOTO_ZIP_BYTES = 20 << 30  # unpacked
MAX_PHOTO_ZIP_RATIO = 100  # unpacked to packed
MAX_JSON_CHARACTERS = 20_000_000
MAX_XMP_BYTES = 32 << 20
