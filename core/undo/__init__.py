"""What the agent did to the files, and putting that back.

`recorder` logs who changed what, `changes` sums that up for each file, and `restoring` undoes it.
"""
