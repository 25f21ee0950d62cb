"""`Queries`, answered from a store."""

from loopsight.queries.stored.queries import StoredQueries

__all__ = ["StoredQueries"]
