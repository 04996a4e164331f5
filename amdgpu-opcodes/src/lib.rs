//! What MIR doesn't print about an AMD GPU opcode: its operands' names, classes and ties, its
//! implicit registers, its flags, and its other forms. All of it is static data.
//!
//! ```
//! use amdgpu_opcodes::{Encoding, OpName, Opcode, op};
//!
//! let subtract = Opcode::from_name("V_SUB_F32_e64").unwrap();
//! assert!(subtract.encoding().contains(Encoding::VOP3));
//! assert_eq!(subtract.operand_index(OpName::src1), Some(4));
//! assert_eq!(subtract.e32().and_then(Opcode::commuted), Some(op::V_SUBREV_F32_e32));
//! ```

mod flags;
mod forms;
mod hash;
mod opcode;
mod operand;
mod spill;
mod tables;
mod target;

/// A constant for each opcode, spelled as in MIR. Image and dual-issue opcodes have none:
/// see [`Opcode::from_name`].
#[rustfmt::skip]
#[allow(missing_docs, non_upper_case_globals)]
#[path = "generated/op.rs"]
pub mod op;
#[rustfmt::skip]
#[allow(missing_docs, non_camel_case_types)]
#[path = "generated/op_name.rs"]
mod op_name;
#[rustfmt::skip]
#[path = "generated/classes.rs"]
mod classes;
#[rustfmt::skip]
#[path = "generated/tables.rs"]
mod generated;

use flags::Families;
pub use flags::{Encoding, Flags};
pub use forms::{BufferAddressing, ScratchAddressing};
pub use op_name::OpName;
pub use opcode::Opcode;
pub use operand::{OperandFacts, OperandKind, ValueType};
pub use spill::{Spill, SpillDirection, SpillFile};
