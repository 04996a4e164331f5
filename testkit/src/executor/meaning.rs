//! What each opcode means to the executor. It is decided from the opcode's name, once.

use super::value::mix_text;
use amdgpu_passes::isa::{Encoding, Flags, OpName, Opcode, Spill};
use amdgpu_regs::Reg;
use std::cmp::Ordering;
use std::sync::{LazyLock, OnceLock};

/// How an instruction is run.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Meaning {
    Nothing,
    Undefine,
    Copy,
    /// A copy of all lanes, active or not.
    CopyWholeWave,
    PackedMove,
    Swap,
    /// A scalar operation of 32 or 64 bits.
    Scalar(ScalarOp, u32),
    /// Saves EXEC, and sets it to a function of the source and its old value.
    SaveExec(Logic),
    EnterWholeQuad,
    EnterWholeWaveFunction,
    SetHardwareRegister,
    /// A 32-bit integer operation in each active lane.
    Vector(VectorOp),
    Select,
    SetInactive,
    VectorCompare(Comparison),
    ReadLane,
    ReadFirstLane,
    WriteLane,
    IndirectRead,
    IndirectWrite,
    /// Turns on the GPR index mode, whose index is in M0.
    SetIndex,
    /// The program counter, which is always 0, plus any offset.
    CodeAddress,
    /// A request to the hardware that sets SCC.
    Succeed,
    Spill(Spill),
    /// A load or store that may address the stack.
    Stack(Access),
    Branch(Condition),
    TerminateIfSccClear,
    Call,
    TailCall,
    Chain,
    Return,
    End,
    /// Anything else: the results are a hash of the inputs.
    Hashed,
}

/// A bitwise operation, as AND, OR or XOR with inverted inputs or result.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Logic {
    And,
    Or,
    Xor,
    AndNot1,
    AndNot2,
    OrNot1,
    OrNot2,
    Nand,
    Nor,
    Xnor,
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum ScalarOp {
    Logic(Logic),
    Not,
    WholeQuad,
    Reverse,
    ExtendSign,
    Select,
    Compare(Comparison),
    TestBit(bool),
    SetBit(bool),
    FindFirstOne,
    Add { signed: bool, carry: bool },
    Subtract { signed: bool, carry: bool },
    AddWide,
    Multiply,
    ShiftLeft,
    ShiftRight,
    ShiftLeftAdd(u32),
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum VectorOp {
    Add,
    Subtract,
    SubtractReversed,
    And,
    Or,
    Xor,
    Not,
    Reverse,
    ShiftLeftReversed,
    ShiftRightReversed,
    ShiftLeftAdd,
    Multiply,
    /// Multiplies the low 24 bits, and adds a third source if there is one.
    Multiply24,
    MultiplySigned24,
}

/// An integer comparison.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Comparison {
    /// Whether it holds for less, equal and greater.
    accepts: [bool; 3],
    pub signed: bool,
    pub bits: u32,
}

impl Comparison {
    pub const fn not_equal(bits: u32) -> Self {
        Self { accepts: [true, false, true], signed: false, bits }
    }

    fn parse(relation: &str, ty: &str) -> Option<Self> {
        let accepts = match relation {
            "LT" => [true, false, false],
            "LE" => [true, true, false],
            "EQ" => [false, true, false],
            "NE" | "LG" => [true, false, true],
            "GE" => [false, true, true],
            "GT" => [false, false, true],
            _ => return None,
        };
        let bits = ty.strip_prefix(['I', 'U'])?.parse().ok().filter(|&bits| bits >= 32)?;
        Some(Self { accepts, signed: ty.starts_with('I'), bits })
    }

    pub fn accepts(self, ordering: Ordering) -> bool {
        self.accepts[(ordering as i8 + 1) as usize]
    }
}

/// What a load or store moves in each lane.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Access {
    Dwords,
    /// The dwords whose bits are set in M0.
    Block,
    /// One or two bytes. `half` is the half of the register that a D16 form uses.
    Part {
        bytes: u32,
        signed: bool,
        half: Option<usize>,
    },
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Condition {
    Always,
    /// Taken if this register is not zero, or, for `false`, if it is.
    NonZero(Reg, bool),
}

/// The facts of one opcode.
#[derive(Clone, Copy, Debug)]
pub struct Decoded {
    pub meaning: Meaning,
    /// A hash of the operation, the same for all its forms.
    pub tag: u32,
    /// The positions of `src0`, `src1` and `src2`.
    pub sources: [Option<usize>; 3],
    /// Whether `src2`, or VCC in a short form, gives each lane one bit.
    pub reads_lane_mask: bool,
    /// Whether it is 64-bit arithmetic in which a bit affects no lower one.
    pub carries_upwards: bool,
    /// Whether the outside world sees the instruction run.
    pub observable: bool,
}

/// The words that tell the forms of one operation apart.
const FORMS: [&str; 14] = [
    "e32",
    "e64",
    "term",
    "nosdst",
    "vgprcd",
    "mac",
    "nsa",
    "gfx10",
    "gfx11",
    "gfx12",
    "twoaddr",
    "threeaddr",
    "ec",
    "sideeffects",
];

pub fn decode(opcode: Opcode) -> &'static Decoded {
    static CACHE: LazyLock<Vec<OnceLock<Decoded>>> = LazyLock::new(|| vec![OnceLock::new(); Opcode::COUNT]);
    CACHE[opcode.index()].get_or_init(|| {
        let words = opcode.name().split('_').filter(|word| !FORMS.contains(word));
        let words: Vec<&str> = words.map(|word| if word == "CMPX" { "CMP" } else { word }).collect();
        let words =
            if matches!(words[..], ["S", "MUL", _, _, "PSEUDO"]) { vec!["S", "MUL", "U64"] } else { words };
        let short = opcode.e32().unwrap_or(opcode);
        let is_alu = opcode.is(Encoding::SALU | Encoding::VALU);
        Decoded {
            meaning: meaning(opcode, &words),
            tag: words.iter().fold(1, |state, word| mix_text(state, word)),
            sources: [OpName::src0, OpName::src1, OpName::src2].map(|name| opcode.operand_index(name)),
            reads_lane_mask: opcode.is(Encoding::VALU) && short.implicit_uses().contains(&Reg::VCC),
            carries_upwards: matches!(
                words[1..],
                ["MAD" | "ADD" | "SUB" | "MUL", "U64" | "I64", ..]
                    | ["LSHL", "ADD", "U64"]
                    | ["LSHLREV", "B64", ..]
            ),
            observable: opcode.has(Flags::MAY_STORE)
                || opcode.is(Encoding::EXP)
                || opcode.has(Flags::SIDE_EFFECTS) && !is_alu && !opcode.has(Flags::MAY_LOAD),
        }
    })
}

fn meaning(opcode: Opcode, words: &[&str]) -> Meaning {
    use Meaning::*;
    if let Some(spill) = opcode.spill() {
        return Spill(spill);
    }
    match *words {
        ["IMPLICIT", "DEF"] => Undefine,
        ["COPY"]
        | ["EXIT", "STRICT", _]
        | ["S", "MOV" | "MOVK", ..]
        | ["V", "ACCVGPR", ..]
        | ["AV", "MOV", ..] => Copy,
        ["V", "MOV", "B32" | "B64"] | ["V", "MOV", "B64", "PSEUDO"] | ["V", "MOV", "B16", "t16"] => Copy,
        ["WWM", "COPY"] => CopyWholeWave,
        ["V", "PK", "MOV", "B32"] => PackedMove,
        ["V", "SWAP", _] => Swap,
        ["ENTER", "STRICT", "WWM"] => SaveExec(Logic::Or),
        ["ENTER", "STRICT", "WQM"] => EnterWholeQuad,
        ["SI", "WHOLE", "WAVE", "FUNC", "SETUP"] => EnterWholeWaveFunction,
        ["S", "SETREG", "B32"] => SetHardwareRegister,
        ["V", "CNDMASK", "B32"] => Select,
        ["V", "SET", "INACTIVE", "B32"] => SetInactive,
        ["V", "CMP", relation, ty] => Comparison::parse(relation, ty).map_or(Hashed, VectorCompare),
        ["V", "READLANE", "B32"] | ["SI", "RESTORE", "S32", "FROM", "VGPR"] => ReadLane,
        ["V", "WRITELANE", "B32"] | ["SI", "SPILL", "S32", "TO", "VGPR"] => WriteLane,
        ["V", "READFIRSTLANE", "B32"] => ReadFirstLane,
        ["V" | "S", "MOVRELS", "B32"] | ["V", "INDIRECT", "REG", "READ", ..] => IndirectRead,
        ["V", "MOV", "B32", "indirect", "read"] => IndirectRead,
        ["V" | "S", "MOVRELD", "B32"] | ["V", "MOV", "B32", "indirect", "write"] => IndirectWrite,
        ["S", "SET", "GPR", "IDX", "ON"] => SetIndex,
        ["S", "SET", "GPR", "IDX", "OFF"] => Nothing,
        ["SI", "PC", "ADD", "REL", _] | ["S", "GETPC", ..] => CodeAddress,
        ["S", "ALLOC", "VGPR"] => Succeed,
        ["V", "INDIRECT", "REG", "WRITE", ..] | ["S", "INDIRECT", "REG", "WRITE", _, "B32", _] => {
            IndirectWrite
        }
        ["SCRATCH" | "BUFFER", "LOAD" | "STORE", ref rest @ ..] => access(rest).map_or(Hashed, Stack),
        ["S", "BRANCH"] => Branch(Condition::Always),
        ["S", "CBRANCH", "SCC0" | "SCC1"] => Branch(Condition::NonZero(Reg::SCC, words[2] == "SCC1")),
        ["S", "CBRANCH", "VCCZ" | "VCCNZ"] => Branch(Condition::NonZero(Reg::VCC, words[2] == "VCCNZ")),
        ["S", "CBRANCH", "EXECZ" | "EXECNZ"] => Branch(Condition::NonZero(Reg::EXEC, words[2] == "EXECNZ")),
        ["SI", "EARLY", "TERMINATE", "SCC0"] => TerminateIfSccClear,
        ["SI", "CALL"] => Call,
        ["SI", "TCRETURN", "CHAIN"] | ["SI", "CS", "CHAIN", ..] => Chain,
        ["SI", "TCRETURN", ..] => TailCall,
        ["S", "ENDPGM"] => End,
        ["KILL" | "BUNDLE" | "ADJCALLSTACKUP" | "ADJCALLSTACKDOWN"]
        | ["S", "NOP" | "WAIT" | "WAITCNT", ..] => Nothing,
        _ if opcode.has(Flags::RETURN) => Return,
        _ if opcode.has(Flags::META) => Nothing,
        ["S", name, "SAVEEXEC", _] => logic(name).map_or(Hashed, SaveExec),
        ["S", .., ty] => scalar_op(&words[1..]).map_or(Hashed, |op| Scalar(op, width(ty))),
        ["V", ref rest @ ..] => vector_op(rest).map_or(Hashed, Vector),
        _ => Hashed,
    }
}

fn width(ty: &str) -> u32 {
    if ty.ends_with("64") { 64 } else { 32 }
}

fn logic(name: &str) -> Option<Logic> {
    Some(match name {
        "AND" => Logic::And,
        "OR" => Logic::Or,
        "XOR" => Logic::Xor,
        "ANDN1" => Logic::AndNot1,
        "ANDN2" => Logic::AndNot2,
        "ORN1" => Logic::OrNot1,
        "ORN2" => Logic::OrNot2,
        "NAND" => Logic::Nand,
        "NOR" => Logic::Nor,
        "XNOR" => Logic::Xnor,
        _ => return None,
    })
}

fn scalar_op(words: &[&str]) -> Option<ScalarOp> {
    use ScalarOp::*;
    Some(match *words {
        ["NOT", _] => Not,
        ["WQM", _] => WholeQuad,
        ["BREV", "B32"] => Reverse,
        ["CSELECT", _] => Select,
        ["SEXT", "I32", "I16"] => ExtendSign,
        ["ADD", "U64"] => AddWide,
        ["CMP" | "CMPK", relation, ty] => Compare(Comparison::parse(relation, ty)?),
        [name @ ("BITCMP0" | "BITCMP1"), _] => TestBit(name == "BITCMP1"),
        [name @ ("BITSET0" | "BITSET1"), _] => SetBit(name == "BITSET1"),
        ["FF1", "I32", _] => FindFirstOne,
        [name @ ("ADD" | "ADDK" | "ADDC"), ty @ ("I32" | "U32")] => {
            Add { signed: ty == "I32", carry: name == "ADDC" }
        }
        [name @ ("SUB" | "SUBB"), ty @ ("I32" | "U32")] => {
            Subtract { signed: ty == "I32", carry: name == "SUBB" }
        }
        ["MUL" | "MULK", "I32"] => Multiply,
        ["LSHL", _] => ShiftLeft,
        ["LSHR", _] => ShiftRight,
        [name, "ADD", "U32"] => ShiftLeftAdd(name.strip_prefix("LSHL")?.parse().ok()?),
        [name, "B32" | "B64"] => Logic(logic(name)?),
        _ => return None,
    })
}

fn vector_op(words: &[&str]) -> Option<VectorOp> {
    use VectorOp::*;
    Some(match *words {
        ["ADD" | "ADDC" | "ADD3", "U32"] | ["ADD", "CO", "U32"] => Add,
        ["SUB", "U32"] | ["SUB", "CO", "U32"] => Subtract,
        ["SUBREV", "U32"] | ["SUBREV", "CO", "U32"] => SubtractReversed,
        ["AND", "B32"] => And,
        ["OR", "B32"] => Or,
        ["XOR", "B32"] | ["XOR", "B16", "t16"] => Xor,
        ["NOT", "B32"] => Not,
        ["BFREV", "B32"] => Reverse,
        ["LSHLREV", "B32"] => ShiftLeftReversed,
        ["LSHRREV", "B32"] => ShiftRightReversed,
        ["LSHL", "ADD", "U32"] => ShiftLeftAdd,
        ["MUL", "LO", "U32"] => Multiply,
        ["MUL" | "MAD", "U32", "U24"] => Multiply24,
        ["MUL" | "MAD", "I32", "I24"] => MultiplySigned24,
        _ => return None,
    })
}

fn access(words: &[&str]) -> Option<Access> {
    let size = *words.first()?;
    if words.contains(&"LDS") || words.contains(&"TFE") {
        return None;
    }
    let part = |bytes| {
        let half = words.contains(&"D16").then(|| usize::from(words.contains(&"HI")));
        Some(Access::Part { bytes, signed: size == "SBYTE" || size == "SSHORT", half })
    };
    match size {
        "BLOCK" => Some(Access::Block),
        _ if size.starts_with("DWORD") => Some(Access::Dwords),
        _ if size.ends_with("SHORT") => part(2),
        _ if size.ends_with("BYTE") => part(1),
        _ => None,
    }
}
