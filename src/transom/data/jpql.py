"""JPQL as a database's second query language."""

from transom.data.database import Database
from transom.data.databases import Databases


def enable_jpql(database: Database, databases: Databases) -> None:
    """Register the compiler, without importing it."""
