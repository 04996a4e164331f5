//! What a function's declaration asks for, as far as it bears on registers.

use core::fmt;

use crate::CallingConv;

/// The inputs of a [`Budget`](crate::Budget). A request that the processor can't meet is passed over,
/// as LLVM does.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
#[cfg_attr(feature = "serde", derive(serde::Serialize, serde::Deserialize))]
pub struct Request {
    /// The calling convention.
    pub calling_conv: CallingConv,
    /// `amdgpu-flat-work-group-size`: the least and the most work-items in a work-group.
    pub work_group_size: Option<(u32, u32)>,
    /// `amdgpu-waves-per-eu`: the least, and perhaps the most.
    pub waves_per_eu: Option<(u32, Option<u32>)>,
    /// `amdgpu-lds-size`: the static LDS of a work-group in bytes.
    pub lds_bytes: u32,
    /// `amdgpu-num-sgpr`, which counts the SGPRs behind VCC and its kin.
    pub sgprs: Option<u32>,
    /// `amdgpu-num-vgpr`. In a unified file it grants twice as many vector registers.
    pub vgprs: Option<u32>,
    /// `amdgpu-agpr-alloc`: the least AGPRs to set aside in a unified file, and perhaps the most.
    pub agprs: Option<(u32, Option<u32>)>,
    /// `amdgpu-dynamic-vgpr-block-size`: 16 or 32.
    pub dynamic_vgpr_block_size: Option<u32>,
    /// `amdgpu-no-flat-scratch-init`.
    pub no_flat_scratch_init: bool,
    /// The SGPRs that the hardware fills at launch. A smaller `sgprs` is raised to this.
    pub preloaded_sgprs: u16,
}

/// The error of an attribute whose value is not the one or two numbers that it should be.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct AttributeError;

impl fmt::Display for AttributeError {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str("expected a number, or two with a comma between them")
    }
}

impl core::error::Error for AttributeError {}

/// LLVM reads attribute values with C's prefixes.
fn integer(text: &str) -> Result<u32, AttributeError> {
    let text = text.trim_ascii();
    let prefixes = [("0x", 16), ("0X", 16), ("0b", 2), ("0B", 2), ("0o", 8), ("0", 8)];
    let prefixed =
        |(prefix, radix)| Some((text.strip_prefix(prefix).filter(|rest| !rest.is_empty())?, radix));
    let (digits, radix) = prefixes.into_iter().find_map(prefixed).unwrap_or((text, 10));
    u32::from_str_radix(digits, radix).map_err(|_| AttributeError)
}

fn pair(text: &str) -> Result<(u32, Option<u32>), AttributeError> {
    let (first, second) = text.split_once(',').unwrap_or((text, ""));
    Ok((integer(first)?, if second.trim_ascii().is_empty() { None } else { Some(integer(second)?) }))
}

impl Request {
    /// The name of the attribute behind [`Request::agprs`].
    pub const AGPR_ATTRIBUTE: &str = "amdgpu-agpr-alloc";

    /// A request without attributes.
    pub fn new(calling_conv: CallingConv) -> Request {
        Request { calling_conv, ..Request::default() }
    }

    /// Takes in a string attribute of LLVM IR. One that has no bearing on registers changes nothing.
    #[inline]
    pub fn set_attribute(&mut self, key: &str, value: &str) -> Result<(), AttributeError> {
        match key {
            "amdgpu-flat-work-group-size" => {
                let (least, most) = pair(value)?;
                self.work_group_size = Some((least, most.ok_or(AttributeError)?));
            }
            "amdgpu-waves-per-eu" => self.waves_per_eu = Some(pair(value)?),
            "amdgpu-lds-size" => self.lds_bytes = pair(value)?.0,
            "amdgpu-num-sgpr" => self.sgprs = Some(integer(value)?),
            "amdgpu-num-vgpr" => self.vgprs = Some(integer(value)?),
            Request::AGPR_ATTRIBUTE => self.agprs = Some(pair(value)?),
            "amdgpu-dynamic-vgpr-block-size" => self.dynamic_vgpr_block_size = Some(integer(value)?),
            "amdgpu-no-flat-scratch-init" => self.no_flat_scratch_init = true,
            _ => {}
        }
        Ok(())
    }
}
