"""OAuth's rules: who a token stands for, and what is published. `adapters.oauth` speaks the protocol."""
