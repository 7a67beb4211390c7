"""The part of the verifier that runs inside the user's interpreter.

It is copied there under another name, so it imports only itself, the standard library and torch,
and it stays within Python 3.9.
"""
