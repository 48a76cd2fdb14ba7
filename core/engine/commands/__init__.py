"""The handlers of the commands that a client can send, one module for each subject."""
