"""The saved format: a zip of JSON and ``.npy`` files, which is read without running any code."""
