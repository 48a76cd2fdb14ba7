"""The definitions and the calls in a workspace's source files, for the code tool.

`symbols` parses one file, with the tree-sitter patterns in `queries`. `index` stores which files
have which names, `indexer` keeps that up to date, and `views` writes the answers.
"""
