//! Registers that allocation must leave alone, each with its reason.

/// Why a register is reserved.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Reason {
    /// It is the execution mask.
    ExecMask,
    /// The hardware gives it a meaning, as it does M0 and MODE.
    HardwareState,
    /// It can't be written.
    ReadOnly,
    /// It belongs to the trap handler.
    TrapHandler,
}
