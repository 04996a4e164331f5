//! A lane-by-lane executor and a generator of test functions.
