"""What git commands do, and what the sandbox gives them."""
