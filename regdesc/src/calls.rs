//! Call masks, and the calling conventions that use them.

use std::collections::BTreeSet;

use crate::features::{Condition, Features};
use crate::members::FILES;
use crate::registers::{Registers, Special};
use crate::schema::Description;
use crate::source::{Checked, Namespace, dependency_order, fault, require};

/// The conventions that can be called, each with its variant of `amdgpu_regs::CallingConv`.
const CALLABLE: [(&str, &str); 7] = [
    ("ccc", "C"),
    ("fastcc", "Fast"),
    ("coldcc", "Cold"),
    ("amdgpu_gfx", "Gfx"),
    ("amdgpu_gfx_whole_wave", "GfxWholeWave"),
    ("amdgpu_cs_chain", "CsChain"),
    ("amdgpu_cs_chain_preserve", "CsChainPreserve"),
];

/// Dwords as a file and an index. The file after the numbered ones holds the special registers.
pub(crate) type Dwords = BTreeSet<(usize, u16)>;

pub(crate) struct Convention {
    pub variants: Vec<&'static str>,
    pub when: Condition,
    pub saves: Dwords,
    pub call: usize,
}

pub(crate) struct Calls {
    pub mask_names: Namespace,
    pub masks: Vec<Dwords>,
    pub conventions: Vec<Convention>,
}

fn dwords_of(special: &Special) -> impl Iterator<Item = (usize, u16)> + use<> {
    (special.at..special.at + special.dwords).map(|dword| (FILES, dword))
}

impl Calls {
    pub(crate) fn check<'a>(
        files: &[Description<'a>],
        features: &Features,
        registers: &Registers,
    ) -> Checked<'a, Calls> {
        let entries: Vec<_> = files.iter().flat_map(|file| &file.masks).collect();
        let mut names = Namespace::new("mask");
        for entry in &entries {
            names.add(entry.name, entry.name)?;
        }
        let references =
            |members: &[&'a str]| members.iter().filter_map(|&at| Some((names.get(at)?, at))).collect();
        let edges: Vec<_> = entries.iter().map(|entry| references(&entry.members)).collect();
        let mut masks = vec![Dwords::new(); entries.len()];
        for mask in dependency_order(&names.names, &edges)? {
            for &text in &entries[mask].members {
                let added: Dwords = if let Some((file, range)) = registers.range(text)? {
                    range.map(|dword| (file, dword)).collect()
                } else if let Some(special) = registers.special_names.get(text) {
                    dwords_of(&registers.specials[special]).collect()
                } else {
                    masks[names.find(text)?].clone()
                };
                require!(masks[mask].is_disjoint(&added), text, "`{text}` overlaps an earlier member");
                masks[mask].extend(added);
            }
        }

        let variant = |&name: &&'a str| {
            let found = CALLABLE.iter().find(|known| known.0 == name);
            found.map(|known| known.1).ok_or_else(|| fault!(name, "`{name}` is no callable convention"))
        };
        let conventions = files.iter().flat_map(|file| &file.conventions).map(|entry| {
            Ok(Convention {
                variants: entry.names.iter().map(variant).collect::<Result<_, _>>()?,
                when: features.condition(entry.when)?,
                saves: masks[names.find(entry.saves)?].clone(),
                call: names.find(entry.call)?,
            })
        });
        let conventions = conventions.collect::<Result<_, _>>()?;
        for mask in &mut masks {
            mask.extend(registers.specials.iter().filter(|special| special.constant).flat_map(dwords_of));
        }
        Ok(Calls { conventions, mask_names: names, masks })
    }
}
