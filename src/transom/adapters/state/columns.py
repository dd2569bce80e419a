"""What makes a table behave on MySQL as it does on the other engines."""

from typing import Any

from sqlalchemy import BigInteger, Integer, LargeBinary, Text
from sqlalchemy.dialects import mysql

#: MySQL's plain TEXT and BLOB end at 64 kB.
LONG_TEXT = Text().with_variant(mysql.LONGTEXT(), "mysql")
LONG_BINARY = LargeBinary().with_variant(mysql.LONGBLOB(), "mysql")
#: SQLite numbers only a column that is declared INTEGER, which has 64 bits there.
SERIAL = BigInteger().with_variant(Integer(), "sqlite")

#: For `op.create_table`. Keys compare exactly, and a migration that was cut short can run again,
#: which matters because MySQL cannot roll a CREATE TABLE back.
TABLE_OPTIONS: dict[str, Any] = {
    "if_not_exists": True,
    "mysql_engine": "InnoDB",
    "mysql_charset": "utf8mb4",
    "mysql_collate": "utf8mb4_bin",
}
