"""What the native code asks of pandas. It is imported only once the user has imported pandas 3."""
