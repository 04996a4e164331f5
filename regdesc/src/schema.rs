//! The RON format, as it is written.

use serde::Deserialize;

use crate::source::{Error, Source};

/// The newest format version that this generator reads.
pub const VERSION: u32 = 1;

/// One file. Every section is optional, and the files of a description are joined section by section.
#[derive(Default, Deserialize)]
#[serde(default, deny_unknown_fields, bound(deserialize = "'de: 'a"))]
pub(crate) struct Description<'a> {
    #[serde(rename = "version")]
    _version: u32,
    pub features: Vec<&'a str>,
    pub implies: Vec<(&'a str, Vec<&'a str>)>,
    pub default_features: Vec<&'a str>,
    pub hsa_features: Vec<&'a str>,
    pub processors: Vec<Processor<'a>>,
    pub numbers: Vec<Number<'a>>,
    pub sgpr_occupancy: Vec<(&'a str, Vec<(u16, u16)>)>,
    pub files: Vec<File<'a>>,
    pub short_index_dwords: Vec<u16>,
    pub specials: Vec<Special<'a>>,
    pub classes: Vec<Class<'a>>,
    pub masks: Vec<Mask<'a>>,
    pub conventions: Vec<Convention<'a>>,
}

impl<'a> Description<'a> {
    pub(crate) fn parse(source: &Source<'a>) -> Result<Self, Error> {
        #[derive(Deserialize)]
        struct Header {
            version: u32,
        }

        let options =
            ron::Options::default().with_default_extension(ron::extensions::Extensions::IMPLICIT_SOME);
        let located = |error: ron::error::SpannedError| {
            source.error(error.span.end.line, error.span.end.col, error.code.to_string())
        };
        // The version comes first, since a newer file would otherwise fail on some unknown field.
        let Header { version } = options.from_str(source.body()).map_err(located)?;
        if !(1..=VERSION).contains(&version) {
            let line = source.body().lines().position(|line| line.contains("version:")).unwrap_or(0);
            let message = format!("format version {version} is not supported: the newest is {VERSION}");
            return Err(source.error(line + 1, 1, message));
        }
        options.from_str(source.body()).map_err(located)
    }
}

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
pub(crate) struct Processor<'a> {
    pub name: &'a str,
    #[serde(default)]
    pub aliases: Vec<&'a str>,
    pub like: Option<&'a str>,
    #[serde(default)]
    pub features: Vec<&'a str>,
    /// Edits the features of an existing processor.
    #[serde(default)]
    pub change: bool,
}

/// With `range` and `doc` it declares a number; without them it adds values to one.
#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
pub(crate) struct Number<'a> {
    pub name: &'a str,
    pub range: Option<(u32, u32)>,
    pub doc: Option<String>,
    pub values: Vec<(&'a str, u32)>,
}

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
pub(crate) struct File<'a> {
    pub name: &'a str,
    pub count: u16,
    pub tuples: Vec<Tuples>,
    #[serde(default)]
    pub encoding: u16,
    #[serde(default)]
    pub encodings: Vec<(&'a str, u16)>,
    #[serde(default)]
    pub dwarf: Vec<DwarfRange>,
}

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
pub(crate) struct Tuples {
    pub dwords: Vec<u16>,
    pub align: u16,
}

#[derive(Clone, Copy, Deserialize)]
#[serde(deny_unknown_fields)]
pub(crate) struct DwarfRange {
    pub first: u16,
    pub last: u16,
    pub wave64: Option<u16>,
    pub wave32: Option<u16>,
}

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
pub(crate) struct Special<'a> {
    pub name: &'a str,
    pub asm: &'a str,
    pub doc: Option<String>,
    pub at: u16,
    pub dwords: Option<u16>,
    /// Whether a 32-bit register has named halves, as the parts of a pair always do.
    #[serde(default)]
    pub halves: bool,
    #[serde(default)]
    pub encoding: u16,
    #[serde(default)]
    pub encodings: Vec<(&'a str, u16)>,
    pub dwarf: Option<(u16, u16)>,
    pub reserved: Option<Reserved>,
    #[serde(default)]
    pub constant: bool,
    #[serde(default)]
    pub artificial: bool,
    #[serde(default)]
    pub needs: &'a str,
    #[serde(default)]
    pub parts: Vec<Part<'a>>,
}

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
pub(crate) struct Part<'a> {
    pub name: &'a str,
    #[serde(default)]
    pub asm: &'a str,
    pub dwarf: Option<(u16, u16)>,
}

/// Why a special register is never allocated. The variants are those of `amdgpu_regs::Reason`.
#[derive(Clone, Copy, Debug, Deserialize)]
pub(crate) enum Reserved {
    ExecMask,
    HardwareState,
    ReadOnly,
    TrapHandler,
}

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
pub(crate) struct Class<'a> {
    pub name: &'a str,
    pub bits: Vec<u16>,
    pub members: Vec<&'a str>,
    pub align: Option<u16>,
    pub allocatable: Option<bool>,
    /// The kinds of register that the class's flags name, where its members don't tell.
    pub holds: Option<Vec<Kind>>,
    #[serde(default)]
    pub artificial: bool,
    #[serde(default)]
    pub serves: Vec<Family>,
    pub base: Option<u8>,
}

/// The discriminants are the bits of a class's flags.
#[derive(Clone, Copy, Deserialize)]
pub(crate) enum Kind {
    Vgpr = 4,
    Agpr = 8,
    Sgpr = 16,
}

/// A series of classes, one for each width. The tables refer to `amdgpu_regs::raw::Family` by these names.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Deserialize)]
pub(crate) enum Family {
    Sgpr,
    Vgpr,
    AlignedVgpr,
    Lo256Vgpr,
    Agpr,
    AlignedAgpr,
    Av,
    AlignedAv,
}

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
pub(crate) struct Mask<'a> {
    pub name: &'a str,
    pub members: Vec<&'a str>,
}

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
pub(crate) struct Convention<'a> {
    pub names: Vec<&'a str>,
    #[serde(default)]
    pub when: &'a str,
    pub saves: &'a str,
    pub call: &'a str,
}
