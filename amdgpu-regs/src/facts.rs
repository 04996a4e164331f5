//! The whole register model as one serialisable value, for tools in other languages.

use core::fmt::Display;

use serde::{Serialize, Serializer};

use crate::{Reg, SubReg, Target};

/// Serialises as a string, without building one.
struct Text<T>(T);

impl<T: Display> Serialize for Text<T> {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        serializer.collect_str(&self.0)
    }
}

/// Serialises as a sequence, without collecting one.
struct List<I>(I);

impl<I: Iterator<Item: Serialize> + Clone> Serialize for List<I> {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        serializer.collect_seq(self.0.clone())
    }
}

struct Map<I>(I);

impl<K: Serialize, V: Serialize, I: Iterator<Item = (K, V)> + Clone> Serialize for Map<I> {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        serializer.collect_map(self.0.clone())
    }
}

#[derive(Serialize)]
struct Facts<Features, Indices, Registers, Classes, Masks> {
    features: Features,
    subreg_indices: Indices,
    registers: Registers,
    classes: Classes,
    reg_masks: Masks,
}

#[derive(Serialize)]
struct Index {
    name: Text<SubReg>,
    offset: u16,
    size: u16,
    lane_mask: u64,
}

#[derive(Serialize)]
struct Register<Name, BaseClass> {
    name: Name,
    encoding: Option<u16>,
    /// `None` if the processor lacks the register.
    processor_encoding: Option<u16>,
    dwarf: i32,
    base_class: BaseClass,
}

#[derive(Serialize)]
struct Class<Name, Subclasses, Members> {
    name: Name,
    bits: u16,
    ts_flags: u8,
    allocatable: bool,
    subclasses: Subclasses,
    members: Members,
}

impl Target {
    /// The `features`, `subreg_indices`, `registers`, `classes` and `reg_masks` of this target, with LLVM's
    /// names and numbers. It needs the `serde` feature.
    pub fn facts(&self) -> impl Serialize {
        let name = |reg: Reg| Text(self.reg_name(reg));
        let index = |sub: SubReg| Index {
            name: Text(sub),
            offset: sub.first_half() * 16,
            size: sub.halves() * 16,
            lane_mask: sub.lane_mask().0,
        };
        let register = move |reg: Reg| Register {
            name: name(reg),
            encoding: self.common_encoding(reg),
            processor_encoding: self.encoding(reg).filter(|_| self.has_reg(reg)),
            dwarf: self.dwarf_number(reg).map_or(-1, i32::from),
            base_class: Text(core::fmt::from_fn(move |f| {
                self.base_class(reg).map_or(Ok(()), |id| self.class_name(id).fmt(f))
            })),
        };
        let class = move |id| {
            let subclasses = self.subclasses(id).filter(move |&other| other != id);
            Class {
                name: Text(self.class_name(id)),
                bits: self.class(id).bits(),
                ts_flags: self.class(id).ts_flags(),
                allocatable: self.class(id).is_allocatable(),
                subclasses: List(subclasses.map(|other| Text(self.class_name(other)))),
                members: List(self.class(id).members().map(name)),
            }
        };
        let mask = move |id| {
            (
                Text(self.mask_name(id)),
                List(self.regs().filter(move |&reg| self.mask_lists(id, reg)).map(name)),
            )
        };
        let features = self.features.iter().filter(|&feature| feature != crate::Feature::HSA_ABI);
        Facts {
            features: List(features.map(|feature| self.tables.feature_name(feature))),
            subreg_indices: List(SubReg::all().map(index)),
            registers: List(self.regs().map(register)),
            classes: List(self.classes().map(class)),
            reg_masks: Map(self.masks().map(mask)),
        }
    }
}
