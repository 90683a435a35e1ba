"""Many runs of one spec. A set of seeds is a sweep without parameters."""
