//! The RON form of the opcode facts.

use std::collections::BTreeMap;

use anyhow::{Context, Result};
use bitflags::Flags;
use ron::extensions::Extensions;
use ron::ser::PrettyConfig;
use serde::{Deserialize, Serialize};

/// All opcodes, with what they share stated once.
#[derive(Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Description {
    pub operands: BTreeMap<u16, Operand>,
    pub traits: BTreeMap<u16, Traits>,
    pub shapes: Vec<Shape>,
    /// For each map, the opcode that it gives for an opcode.
    pub maps: BTreeMap<String, BTreeMap<String, String>>,
}

#[derive(Serialize, Deserialize, Default, PartialEq, Eq, PartialOrd, Ord)]
#[serde(default, deny_unknown_fields)]
pub struct Operand {
    #[serde(skip_serializing_if = "is_default")]
    pub name: Option<String>,
    /// A variant of `OperandKind`.
    pub kind: String,
    /// No class, one class, or one for each hardware mode.
    #[serde(skip_serializing_if = "is_default")]
    pub classes: Vec<String>,
    #[serde(skip_serializing_if = "is_default")]
    pub tied_to: Option<u8>,
    #[serde(skip_serializing_if = "is_default")]
    pub early_clobber: bool,
}

/// All about an opcode but its explicit operands. Sets of flags are their names, with spaces between.
#[derive(Serialize, Deserialize, Default, PartialEq, Eq, PartialOrd, Ord)]
#[serde(default, deny_unknown_fields)]
pub struct Traits {
    pub flags: String,
    pub encoding: String,
    pub size: u8,
    #[serde(skip_serializing_if = "is_default")]
    pub uses: Vec<String>,
    #[serde(skip_serializing_if = "is_default")]
    pub defs: Vec<String>,
    /// The families that can encode it, unless all can.
    #[serde(skip_serializing_if = "is_default")]
    pub only_in: Option<String>,
    #[serde(skip_serializing_if = "is_default")]
    pub dual_x: String,
    #[serde(skip_serializing_if = "is_default")]
    pub dual_y: String,
}

/// The opcodes that have the same explicit operands.
#[derive(Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Shape {
    pub defs: u8,
    /// Keys of `Description::operands`.
    pub operands: Vec<u16>,
    /// For keys of `Description::traits`, the names as `abbreviate` writes them.
    pub opcodes: BTreeMap<u16, String>,
}

fn is_default<T: Default + PartialEq>(value: &T) -> bool {
    *value == T::default()
}

impl Description {
    pub fn to_ron(&self) -> Result<String> {
        let config = PrettyConfig::new().extensions(Extensions::IMPLICIT_SOME).indentor(" ");
        // One line for each entry: the maps lie a level deeper than the rest.
        let part = |depth| config.clone().depth_limit(depth);
        let mut text = ron::ser::to_string_pretty(self, part(2))?;
        let maps = text.find("\n maps:").context("no maps")?;
        let deep = ron::ser::to_string_pretty(self, part(3))?;
        text.replace_range(maps.., &deep[deep.find("\n maps:").context("no maps")?..]);
        Ok(format!(
            "// Imported from LLVM 22 by `cargo xtask import-opcodes`; see docs/opcodes.md.\n{text}\n"
        ))
    }
}

/// The names of the flags in `set`.
pub fn flag_names<F: Flags>(set: F) -> String {
    set.iter_names().map(|(name, _)| name).collect::<Vec<_>>().join(" ")
}

/// The inverse of `flag_names`.
pub fn parse_flags<F: Flags>(names: &str) -> Result<F> {
    names.split_whitespace().try_fold(F::empty(), |set, name| {
        Ok(set.union(F::from_name(name).with_context(|| format!("unknown flag {name}"))?))
    })
}

/// Writes `names` as `prefix{a,b}suffix`, sharing whole words only.
pub fn abbreviate(names: &[&str]) -> String {
    if let [name] = names {
        return name.to_string();
    }
    let words: Vec<Vec<&str>> = names.iter().map(|name| name.split('_').collect()).collect();
    let spare = words.iter().map(|name| name.len() - 1).min().unwrap_or(0);
    let shared = |limit, word: fn(&[&str], usize) -> String| {
        (0..limit).take_while(|&i| words.iter().all(|name| word(name, i) == word(&words[0], i))).count()
    };
    let front = shared(spare, |name, i| name[i].into());
    let back = shared(spare - front, |name, i| name[name.len() - 1 - i].into());
    let middles: Vec<String> = words.iter().map(|name| name[front..name.len() - back].join("_")).collect();
    let middle = format!("{{{}}}", middles.join(","));
    [&words[0][..front], &[&middle], &words[0][words[0].len() - back..]].concat().join("_")
}

/// The inverse of `abbreviate`.
pub fn expand(pattern: &str) -> Vec<String> {
    match pattern.split(['{', '}']).collect::<Vec<_>>()[..] {
        [front, middles, back] => middles.split(',').map(|middle| format!("{front}{middle}{back}")).collect(),
        _ => vec![pattern.into()],
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn abbreviations_expand_to_their_names() {
        for (names, pattern) in [
            (&["COPY"][..], "COPY"),
            (&["V_ADD_F32_e32", "V_MUL_LO_F32_e32"], "V_{ADD,MUL_LO}_F32_e32"),
            (&["A_A", "A_A_A"], "A_{A,A_A}"),
            (&["PHI", "G_PHI"], "{PHI,G_PHI}"),
        ] {
            assert_eq!(abbreviate(names), pattern);
            assert_eq!(expand(pattern), names);
        }
    }
}
