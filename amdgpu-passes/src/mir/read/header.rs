//! The keys of a function other than its registers and its body.

use super::conform::Found;
use super::names::Names;
use crate::Result;
use crate::ir::{AnyReg, Argument, ArgumentPlace, Function, Properties, SlotKind, StackObject};
use crate::mir::keys::{self, Field, OtherKeys, meaning};
use crate::mir::repair::{EMERGENCY_SLOT_KEY, is_placeholder};
use crate::mir::yaml::Node;
use amdgpu_regs::{CallingConv, Reg};

/// No frame or LDS size comes near this, and sums of smaller ones stay in range.
const MAX_SIZE: u32 = 1 << 30;

/// What the header says, of the things that can also be worked out.
#[derive(Default)]
pub(super) struct Stated {
    properties: Properties,
    is_entry_function: bool,
    info: bool,
}

pub(super) fn read(header: &[Node], function: &mut Function, names: &mut Names) -> Result<Stated> {
    let mut stated = Stated::default();
    let mut other = String::new();
    function.info.returns_void = true;
    // Ordinary objects come first, so that a slot's index is its number in the text.
    for (key, fixed) in [("stack", false), ("fixedStack", true)] {
        names.first_fixed = function.frame.objects.len();
        for node in header.iter().filter(|node| node.key == key) {
            node.items()?.iter().try_for_each(|item| read_object(item, fixed, function, names))?;
        }
    }
    for node in header {
        match &*node.key {
            "name" | "stack" | "fixedStack" => {}
            "liveins" => node.items()?.iter().try_for_each(|item| read_live_in(item, function, names))?,
            "frameInfo" => {
                let fields = &mut keys::frame_fields(&mut function.frame);
                let other = read_fields(node.entries()?.iter(), fields, keys::OTHER_FRAME_KEYS)?;
                function.frame.other_keys = function.text.add(other);
            }
            "machineFunctionInfo" => {
                stated.info = true;
                stated.is_entry_function = node.entries()?.iter().any(|entry| entry.key == "isEntryFunction");
                read_info(node, function)?;
            }
            key if keys::POSITIONAL_KEYS.contains(&key) => {}
            key => match meaning(&keys::PROPERTIES, key.as_bytes()) {
                Some(property) => {
                    stated.properties |= property;
                    function.properties.set(property, node.flag()?);
                }
                None => pass_through(node, keys::OTHER_FUNCTION_KEYS, ["", "\n"], &mut other)?,
            },
        }
    }
    function.other_keys = function.text.add(other);
    Ok(stated)
}

impl Stated {
    /// Fills in what the header left out.
    pub fn complete(self, function: &mut Function, found: Found, has_ir: bool) {
        let worked_out = Properties::IS_SSA | Properties::NO_PHIS | Properties::NO_VREGS;
        function.properties -= worked_out - found.properties;
        function.properties |= found.properties - self.properties;
        let info = &mut function.info;
        let calling_conv = &mut function.attributes.calling_conv;
        if !has_ir {
            if info.is_entry_function || (!self.is_entry_function && found.ends_program) {
                *calling_conv = CallingConv::Kernel;
            } else if info.is_chain_function {
                *calling_conv = CallingConv::CsChain;
            } else if info.is_whole_wave_function {
                *calling_conv = CallingConv::GfxWholeWave;
            }
        }
        if !self.is_entry_function {
            info.is_entry_function = calling_conv.is_entry();
        }
        info.is_chain_function |= calling_conv.is_chain();
        info.is_whole_wave_function |= *calling_conv == CallingConv::GfxWholeWave;
        if !self.info && !info.is_entry_function {
            let descriptor = if info.is_chain_function { 48 } else { 0 };
            let needs_descriptor = !function.target.uses_flat_scratch();
            info.scratch_rsrc_reg =
                needs_descriptor.then(|| Reg::new(amdgpu_regs::File::Sgpr, descriptor, 4));
            info.frame_offset_reg = Some(Reg::sgpr(33));
            info.stack_ptr_offset_reg = Some(Reg::sgpr(32));
        }
    }
}

/// Appends `node` to `out` between `around`, unless its value goes without saying.
fn pass_through(node: &Node, known: OtherKeys, around: [&str; 2], out: &mut String) -> Result<()> {
    let default = meaning(known, node.key.as_bytes()).ok_or_else(|| node.unknown_key())?;
    // An empty list of saved registers differs from none.
    let is_default = node.is_empty() && node.key != "calleeSavedRegisters";
    if !is_default && (default.is_empty() || node.text()? != default) {
        out.push_str(around[0]);
        node.write_entry(out);
        out.push_str(around[1]);
    }
    Ok(())
}

/// Stores `entries` in `fields`, and gives the lines that pass through.
fn read_fields<'a>(
    entries: impl Iterator<Item = &'a Node<'a>>,
    fields: &mut [(&str, Field)],
    other_keys: OtherKeys,
) -> Result<String> {
    let mut other = String::new();
    for entry in entries {
        match fields.iter_mut().find(|(key, _)| *key == entry.key).map(|(_, field)| field) {
            Some(Field::Flag(flag)) => **flag = entry.flag()?,
            Some(Field::Number(number)) => **number = size(entry)?,
            Some(Field::OptionalNumber(number)) if entry.number::<u32>()? == u32::MAX => **number = None,
            Some(Field::OptionalNumber(number)) => **number = Some(size(entry)?),
            Some(Field::Reg(reg)) => **reg = optional_reg(entry)?.filter(|&reg| !is_placeholder(reg)),
            Some(Field::Regs(regs)) => **regs = entry.items()?.iter().map(phys_reg).collect::<Result<_>>()?,
            None => pass_through(entry, other_keys, ["  ", "\n"], &mut other)?,
        }
    }
    Ok(other)
}

fn read_info(node: &Node, function: &mut Function) -> Result<()> {
    let entries = node.entries()?;
    let plain = entries.iter().filter(|entry| entry.key != "argumentInfo" && entry.key != EMERGENCY_SLOT_KEY);
    let other = read_fields(plain, &mut keys::info_fields(&mut function.info), keys::OTHER_INFO_KEYS)?;
    function.info.other_keys = function.text.add(other);
    if let Some(entry) = entries.iter().find(|entry| entry.key == EMERGENCY_SLOT_KEY) {
        let id = entry.text()?.rsplit('.').next().and_then(|id| id.parse().ok());
        let objects = &function.frame.objects;
        let slot = objects.keys().find(|slot| Some(slot.as_u32()) == id);
        let slot = slot.filter(|&slot| !objects[slot].fixed && objects[slot].kind != SlotKind::Dead);
        function.info.emergency_slot = Some(slot.ok_or_else(|| entry.expected("a stack object"))?);
    }
    for list in entries.iter().filter(|entry| entry.key == "argumentInfo") {
        function.info.arguments = list.entries()?.iter().map(read_argument).collect::<Result<_>>()?;
    }
    Ok(())
}

fn read_argument(node: &Node) -> Result<Argument> {
    let (mut place, mut mask) = (None, None);
    for entry in node.entries()? {
        match &*entry.key {
            "reg" => place = Some(ArgumentPlace::Reg(phys_reg(entry)?)),
            "offset" => place = Some(ArgumentPlace::Stack(size(entry)?)),
            "mask" => mask = Some(entry.number()?),
            _ => return Err(entry.unknown_key()),
        }
    }
    let place = place.ok_or_else(|| node.expected("given a `reg` or an `offset`"))?;
    Ok(Argument { name: node.key.to_string(), place, mask })
}

fn read_live_in(item: &Node, function: &mut Function, names: &mut Names) -> Result<()> {
    let mut vreg = None;
    for entry in item.entries()? {
        match &*entry.key {
            "reg" => {}
            "virtual-reg" => match any_reg(entry, function, names)? {
                Some(AnyReg::Virt(reg)) => vreg = Some(reg),
                Some(_) => return Err(entry.expected("a virtual register")),
                None => {}
            },
            _ => return Err(entry.unknown_key()),
        }
    }
    function.live_ins.push((phys_reg(item.required("reg")?)?, vreg));
    Ok(())
}

fn read_object(item: &Node, fixed: bool, function: &mut Function, names: &mut Names) -> Result<()> {
    let mut object = StackObject { fixed, align: 1, ..StackObject::default() };
    let mut other = String::new();
    let offset = |entry: &Node| entry.number::<i32>().map(i64::from);
    for entry in item.entries()? {
        match &*entry.key {
            "id" => {}
            "name" if entry.is_empty() => {}
            "name" => object.name = function.text.add(entry.text()?),
            "type" => {
                let kind = meaning(&keys::SLOT_KINDS, entry.text()?.as_bytes());
                object.kind =
                    kind.ok_or_else(|| entry.expected("`default`, `spill-slot` or `variable-sized`"))?;
            }
            "offset" => object.offset = offset(entry)?,
            "size" => object.size = size(entry)?,
            "alignment" => match size(entry)?.max(1) {
                align if align.is_power_of_two() => object.align = align,
                _ => return Err(entry.expected("a power of two")),
            },
            "local-offset" => object.local_offset = Some(offset(entry)?),
            "callee-saved-register" => object.callee_saved = optional_reg(entry)?,
            _ => pass_through(entry, keys::OTHER_OBJECT_KEYS, [", ", ""], &mut other)?,
        }
    }
    object.other_keys = function.text.add(other);
    let index = item.required("id")?.number::<u64>()? + if fixed { names.first_fixed as u64 } else { 0 };
    let unused = || StackObject { kind: SlotKind::Dead, fixed, align: 1, ..StackObject::default() };
    let slot = names.entry(&mut function.frame.objects, index, unused).map_err(|why| item.error(why))?;
    match std::mem::replace(&mut function.frame.objects[slot], object).kind {
        SlotKind::Dead => Ok(()),
        _ => Err(item.error("another stack object has this `id`")),
    }
}

fn size(node: &Node) -> Result<u32> {
    Some(node.number()?).filter(|&size| size <= MAX_SIZE).ok_or_else(|| node.expected("at most 2^30"))
}

fn phys_reg(node: &Node) -> Result<Reg> {
    let text = node.text()?;
    let reg = text.strip_prefix('$').and_then(|name| Reg::from_mir_name(name.as_bytes()));
    reg.ok_or_else(|| node.error(format!("unknown register `{text}`")))
}

fn optional_reg(node: &Node) -> Result<Option<Reg>> {
    if node.is_empty() || node.text()? == "$noreg" { Ok(None) } else { phys_reg(node).map(Some) }
}

pub(super) fn any_reg(node: &Node, function: &mut Function, names: &mut Names) -> Result<Option<AnyReg>> {
    let Some(name) = node.text()?.strip_prefix('%') else { return Ok(optional_reg(node)?.map(AnyReg::Phys)) };
    let vreg = match name.parse() {
        Ok(number) => names.vreg(function, number),
        Err(_) => names.named_vreg(function, name.as_bytes()),
    };
    vreg.map(|vreg| Some(vreg.into())).map_err(|why| node.error(why))
}
