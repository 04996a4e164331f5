//! A set of functions that are compiled together.

use super::Function;

/// The functions of one MIR file, or of one compilation.
#[derive(Clone, Debug, Default)]
pub struct Module {
    /// The functions, in their order in the file.
    pub functions: Vec<Function>,
}
