"""OAuth on Authlib and joserfc. Nothing here is imported before a request needs it."""
