"""What the tests share: the bench, the loopback model, and ways to drive the screen."""
