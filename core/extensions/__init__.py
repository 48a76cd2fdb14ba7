"""What people add: instructions, skills, commands and hooks."""
