"""Kept apart from the database, so that catching it imports nothing heavy."""


class UnreadableLedger(Exception):
    pass
