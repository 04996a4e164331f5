//! Builds AMD GPU register tables and register literals at compile time.
