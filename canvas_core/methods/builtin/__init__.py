"""The built-in methods. Adding a file here adds one to the library, the command line, the page and the server.

A file has a function of its own name, in which an underscore is a hyphen for users, and an `ABOUT = About(...)`.
"""
