//! Turns the numbers and names in the text into registers, blocks and stack objects.

use super::cursor::{Cursor, show};
use crate::ir::{Block, EntityRef, Function, Slot, SlotKind, VReg};
use crate::mir::keys::{BANKS, meaning};
use amdgpu_regs::ClassId;
use cranelift_entity::PrimaryMap;
use rustc_hash::FxHashMap;

/// A message that still lacks its place.
pub(super) type Named<T> = Result<T, String>;

pub(super) struct Names<'a> {
    body: &'a str,
    spare_numbers: &'a mut usize,
    named_vregs: FxHashMap<Vec<u8>, VReg>,
    /// The stack object of `%fixed-stack.0`; the other fixed ones follow it.
    pub first_fixed: usize,
    /// The classes last looked up, since few occur.
    recent_classes: [Option<(&'static str, ClassId)>; 32],
}

impl<'a> Names<'a> {
    pub fn new(body: &'a str, spare_numbers: &'a mut usize) -> Self {
        Self {
            body,
            spare_numbers,
            named_vregs: FxHashMap::default(),
            first_fixed: 0,
            recent_classes: [None; 32],
        }
    }

    /// The entry `number` of `map`, which grows by `filler`s until it has one.
    #[inline(always)]
    pub fn entry<K: EntityRef, V>(
        &mut self,
        map: &mut PrimaryMap<K, V>,
        number: u64,
        filler: impl Fn() -> V,
    ) -> Named<K> {
        if number >= map.len() as u64 {
            self.grow(map, number, filler)?;
        }
        Ok(K::new(number as usize))
    }

    #[inline(never)]
    fn grow<K: EntityRef, V>(
        &mut self,
        map: &mut PrimaryMap<K, V>,
        number: u64,
        filler: impl Fn() -> V,
    ) -> Named<()> {
        let missing = usize::try_from(number - map.len() as u64).unwrap_or(usize::MAX).saturating_add(1);
        let left = self.spare_numbers.checked_sub(missing);
        *self.spare_numbers =
            left.ok_or_else(|| format!("the number {number} is too large for a file of this size"))?;
        (0..missing).for_each(|_| _ = map.push(filler()));
        Ok(())
    }

    #[inline(always)]
    pub fn vreg(&mut self, function: &mut Function, number: u64) -> Named<VReg> {
        self.entry(&mut function.vregs, number, Default::default)
    }

    /// A register with a name gets a number above all that the body uses.
    pub fn named_vreg(&mut self, function: &mut Function, name: &[u8]) -> Named<VReg> {
        if name.is_empty() {
            return Err("expected a virtual register".into());
        }
        if let Some(&known) = self.named_vregs.get(name) {
            return Ok(known);
        }
        let mut number = function.vregs.len() as u64;
        if self.named_vregs.is_empty() {
            let sigils = memchr::memchr_iter(b'%', self.body.as_bytes());
            let numbers =
                sigils.filter_map(|at| Cursor::new(self.body, at + 1..self.body.len()).number().ok());
            number = numbers.fold(number, |next, used| next.max(used.saturating_add(1)));
        }
        let vreg = self.vreg(function, number)?;
        self.named_vregs.insert(name.to_vec(), vreg);
        Ok(vreg)
    }

    /// How the text spells `vreg`.
    pub fn spelling(&self, vreg: VReg) -> String {
        let named = self.named_vregs.iter().find(|(_, known)| **known == vreg);
        named.map_or_else(|| vreg.to_string(), |(name, _)| format!("%{}", show(name)))
    }

    pub fn block(&mut self, function: &mut Function, number: u64) -> Named<Block> {
        self.entry(&mut function.blocks, number, Default::default)
    }

    pub fn slot(&self, function: &Function, fixed: bool, number: u64) -> Named<Slot> {
        let index = number.saturating_add(if fixed { self.first_fixed as u64 } else { 0 });
        let slot = Slot::new(index.min(function.frame.objects.len() as u64) as usize);
        match function.frame.objects.get(slot) {
            Some(object) if object.fixed == fixed && object.kind != SlotKind::Dead => Ok(slot),
            _ => Err(format!("`%{}stack.{number}` isn't declared", if fixed { "fixed-" } else { "" })),
        }
    }

    /// Gives `vreg` the class or the bank called `name`.
    #[inline]
    pub fn set_class(&mut self, function: &mut Function, vreg: VReg, name: &[u8]) -> Named<()> {
        let hash = name.len() + name.first().map_or(0, |&first| 3 * usize::from(first));
        let recent =
            &mut self.recent_classes[(hash + name.last().map_or(0, |&last| 5 * usize::from(last))) % 32];
        if recent.is_none_or(|(known, _)| known.as_bytes() != name) {
            let class = function.target.class_by_mir_name(name);
            *recent = class.map(|class| (function.target.class_mir_name(class), class));
        }
        let data = &mut function.vregs[vreg];
        match *recent {
            Some((_, class)) if *data.class.get_or_insert(class) == class => {}
            Some(_) => return Err(format!("`{}` already has another class", self.spelling(vreg))),
            None if name == b"_" => {}
            None => {
                let bank = meaning(&BANKS, name);
                data.bank = Some(bank.ok_or_else(|| format!("unknown register class `{}`", show(name)))?);
            }
        }
        Ok(())
    }
}
