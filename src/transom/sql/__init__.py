"""SQL text in, a checked plan out. No I/O."""
