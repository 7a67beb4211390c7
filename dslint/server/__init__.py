"""The language server. Only `dslint server` imports this, since pygls is slow to load."""
