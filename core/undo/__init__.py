"""What the agent did to the files, and putting that back."""
