//! A set of functions that are compiled together.

use super::Function;
use crate::mir::EmbeddedIr;
use std::sync::Arc;

/// The functions of one MIR file, or of one compilation.
#[derive(Clone, Debug, Default)]
pub struct Module {
    /// The functions, in their order in the file.
    pub functions: Vec<Function>,
    /// The LLVM IR at the top of the file. Without it, the writer makes up a stub for each function.
    pub llvm_ir: Option<Arc<EmbeddedIr>>,
}

impl From<Vec<Function>> for Module {
    fn from(functions: Vec<Function>) -> Self {
        Self { functions, llvm_ir: None }
    }
}

impl From<Function> for Module {
    fn from(function: Function) -> Self {
        vec![function].into()
    }
}
