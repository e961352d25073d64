"""Reviewing what one ``localize`` job has written, with several people at once, as the server does.

``outputs`` keeps the memory's record of the files as they would be written now. ``listing`` orders, searches and
counts their sentences. ``marks`` shortens their tags, and ``senses`` offers their words' other senses.
"""
