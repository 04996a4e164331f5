//! The tests of the library, in one binary.

mod mir_text;
