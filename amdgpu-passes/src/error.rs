//! The one error type of the readers and passes.

/// What went wrong, and where.
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
#[error("{message}")]
pub struct Error {
    /// The cause, as a sentence without a full stop.
    pub message: String,
    /// The function at fault.
    pub function: Option<String>,
    /// The byte offset in the MIR text; `None` for code that was built in memory.
    pub offset: Option<usize>,
}

/// The result of a reader or a pass.
pub type Result<T, E = Error> = std::result::Result<T, E>;

impl Error {
    /// An error with no place.
    pub fn new(message: impl Into<String>) -> Self {
        Self { message: message.into(), function: None, offset: None }
    }

    /// An error at a byte offset in the MIR text.
    pub fn at(offset: usize, message: impl Into<String>) -> Self {
        Self { offset: Some(offset), ..Self::new(message) }
    }
}
