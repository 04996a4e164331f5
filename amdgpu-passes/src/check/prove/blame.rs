//! Puts a failed claim into words.

use super::Prover;
use super::claims::{Claim, Loss, Trail, Writer};
use crate::check::frame::has_frame;
use crate::check::units::Unit;
use crate::check::verdict::{Failure, Rule, place, unmatched, wrong};
use amdgpu_opcodes::Flags;

impl<const W: usize> Prover<'_, W> {
    /// The verdict on a claim that doesn't hold.
    #[cold]
    pub(super) fn blame(&self, claim: &Claim<W>) -> Failure {
        let (function, name) = (self.problem.after.function, |unit: Unit| self.problem.units.name(unit));
        let Trail { reader, reads: [new, old], writer } = claim.trail;
        let (mut rule, need) = match old.entry_of() {
            Some(_) => (Rule::CalleeSaved, format!("must leave {} as it was on entry", name(new))),
            None => (Rule::Value, format!("needs {} in {}", name(old), name(new))),
        };
        let [holder, value] = claim.subject.units;
        let cause = match writer {
            Some(Writer { inst, unit, loss }) => {
                let (place, unit) = (place(function, inst), name(unit));
                match loss {
                    Some(Loss::TooDeep) => return self.too_deep(claim),
                    Some(Loss::Overwritten) => format!("{place} puts another value in {unit}"),
                    Some(Loss::EarlyClobber) => {
                        rule = Rule::EarlyClobber;
                        format!("{place} writes {unit} before it has read its sources")
                    }
                    Some(Loss::Undefined) => {
                        rule = Rule::Liveness;
                        format!("{place} marks {unit} as having no value")
                    }
                    Some(Loss::NotLiveIn) => {
                        rule = Rule::Liveness;
                        format!("{unit} is not live into the block of {place}")
                    }
                    None => {
                        rule = Rule::Lanes;
                        format!("{place} writes {unit} while some of the lanes that need it are off")
                    }
                }
            }
            None if !holder.is_storage() => {
                format!("gets {} where the input has {}", name(holder), name(value))
            }
            None => format!(
                "it comes from {}, which is not written where the input sets {}",
                name(holder),
                name(value)
            ),
        };
        let lanes = if claim.lanes.is_empty() { " for inactive lanes too" } else { "" };
        if old.entry_of().is_some() && function.opcode(reader).has(Flags::RETURN) {
            rule = Rule::CalleeSaved;
        }
        let attributes = &function.attributes;
        let is_private = attributes.local && attributes.get("norecurse").is_some() && !has_frame(function);
        let note = match rule {
            Rule::CalleeSaved if is_private => {
                "; a call's mask promises it, and llc saves nothing in an internal `norecurse` function"
            }
            _ => "",
        };
        wrong(function, Some(reader), rule, format_args!("{need}{lanes}, but {cause}{note}"))
    }

    /// The verdict on a claim that is given up.
    #[cold]
    pub(super) fn too_deep(&self, claim: &Claim<W>) -> Failure {
        let why = "reads a value that the two compute by too long a chain of moved instructions";
        unmatched(self.problem.after.function, Some(claim.trail.reader), why)
    }
}
