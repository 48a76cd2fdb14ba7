"""What people add: instructions, skills, custom commands and agent definitions."""
