"""Messages and the `Model` interface, in no provider's format, and token estimates."""
