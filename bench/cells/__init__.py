"""The cases of `bench/wide`, and the code that turns each into cells and times them."""
