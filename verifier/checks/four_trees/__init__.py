"""The test check, which runs the suite on the base, the patch and the two mixtures of them."""
