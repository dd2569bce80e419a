"""JPQL: text in, SQL out."""
