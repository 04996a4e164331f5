//! The operands of an instruction, and the annotations after them.

use super::body::{BodyReader, Trailer};
use super::names::Named;
use crate::ir::{AnyReg, Operand, RegFlags, RegOperand, VReg};
use crate::{Error, Result};
use amdgpu_regs::{Reg, RegSet, SubReg};

#[inline]
pub(super) fn reg_flag(word: &[u8]) -> Option<RegFlags> {
    Some(match word {
        b"implicit" => RegFlags::IMPLICIT,
        b"implicit-def" => RegFlags::IMPLICIT | RegFlags::DEF,
        b"def" => RegFlags::DEF,
        b"dead" => RegFlags::DEAD,
        b"killed" => RegFlags::KILLED,
        b"undef" => RegFlags::UNDEF,
        b"internal" => RegFlags::INTERNAL,
        b"early-clobber" => RegFlags::EARLY_CLOBBER,
        b"debug-use" => RegFlags::DEBUG,
        b"renamable" => RegFlags::RENAMABLE,
        _ => return None,
    })
}

fn starts_annotation(word: &[u8]) -> bool {
    matches!(
        word,
        b"pre-instr-symbol"
            | b"post-instr-symbol"
            | b"heap-alloc-marker"
            | b"pcsections"
            | b"mmra"
            | b"cfi-type"
            | b"deactivation-symbol"
            | b"debug-instr-number"
    )
}

fn starts_other_operand(word: &[u8]) -> bool {
    match word {
        b"intrinsic" | b"intpred" | b"floatpred" | b"shufflemask" | b"blockaddress" | b"target-index" => true,
        b"liveout" | b"dbg-instr-ref" | b"lanemask" | b"distinct" => true,
        b"half" | b"bfloat" | b"float" | b"double" | b"fp128" => true,
        [b'i' | b's' | b'p', bits @ ..] => !bits.is_empty() && bits.iter().all(u8::is_ascii_digit),
        _ => false,
    }
}

#[inline]
fn placed<T>(start: usize, result: Named<T>) -> Result<T> {
    result.map_err(|why| Error::at(start, why))
}

impl BodyReader<'_, '_> {
    /// Reads one operand or annotation. The arms before the last only hasten the commonest.
    #[inline(always)]
    pub fn operand(&mut self, trailer: &mut Trailer) -> Result<()> {
        match *self.cursor.rest() {
            [b'%', b'0'..=b'9', ..] => {
                let operand = self.register(RegFlags::empty())?;
                self.operands.push(operand);
            }
            [digit @ b'0'..=b'9', b',', ..] => {
                self.cursor.at += 1;
                self.operands.push(Operand::Imm(i64::from(digit - b'0')));
            }
            _ if self.eat_operand("implicit $exec") => self.operands.push(Operand::implicit(Reg::EXEC)),
            _ if self.eat_operand("implicit $mode") => self.operands.push(Operand::implicit(Reg::MODE)),
            _ => self.any_operand(trailer)?,
        }
        Ok(())
    }

    /// Moves past `text` if that is a whole operand as llc prints it.
    #[inline(always)]
    fn eat_operand(&mut self, text: &str) -> bool {
        let after = self.cursor.rest().strip_prefix(text.as_bytes());
        let found = matches!(after, Some([b'\n' | b',', ..] | [b' ', b':', ..]));
        if found {
            self.cursor.at += text.len();
        }
        found
    }

    #[inline(never)]
    fn any_operand(&mut self, trailer: &mut Trailer) -> Result<()> {
        let first = self.cursor.skip_spaces();
        let start = self.cursor.at;
        let operand = match first {
            b'0'..=b'9' => Operand::Imm(self.cursor.number()? as i64),
            b'%' if self.cursor.rest().get(1).is_some_and(u8::is_ascii_lowercase) => self.reference()?,
            b'%' | b'$' => self.register(RegFlags::empty())?,
            b'-' => {
                self.cursor.at += 1;
                let value = 0i64.checked_sub_unsigned(self.cursor.number()?);
                Operand::Imm(value.ok_or_else(|| Error::at(start, "expected a number of at most 64 bits"))?)
            }
            b'@' => Operand::Global(self.cursor.balanced(start, b",")?),
            b'!' | b'&' | b'<' | b'.' => self.other(start)?,
            _ => match self.worded_operand(trailer)? {
                Some(operand) => operand,
                None => return Ok(()),
            },
        };
        self.operands.push(operand);
        Ok(())
    }

    fn other(&mut self, start: usize) -> Result<Operand> {
        self.cursor.balanced(start, b",").map(Operand::Other)
    }

    /// What begins with a word; `None` if it belongs to the trailer.
    fn worded_operand(&mut self, trailer: &mut Trailer) -> Result<Option<Operand>> {
        let start = self.cursor.at;
        let word = self.cursor.word();
        if let Some(mut flags) = reg_flag(word) {
            while self.cursor.skip_spaces().is_ascii_lowercase() {
                let word = self.cursor.word();
                flags |= reg_flag(word).ok_or_else(|| self.cursor.unknown("register flag", word))?;
            }
            return self.register(flags).map(Some);
        }
        Ok(Some(match word {
            b"debug-location" => {
                if self.cursor.skip_spaces() != b'!' {
                    return Err(self.cursor.expected("metadata"));
                }
                trailer.debug_location = self.cursor.balanced(self.cursor.at, b",")?;
                return Ok(None);
            }
            b"target-flags" => {
                let text = self.cursor.balanced(start, b",")?;
                let flagged = self.function.text.get(text).split_once(')').unwrap_or_default().1;
                if flagged.trim_start().starts_with('@') {
                    Operand::Global(text)
                } else {
                    Operand::Other(text)
                }
            }
            b"CustomRegMask" => self.custom_mask()?,
            b"_" => Operand::read(AnyReg::None),
            _ if starts_annotation(word) => {
                let first = trailer.annotations.source_start().unwrap_or(start);
                trailer.annotations = self.cursor.balanced(first, b",")?;
                return Ok(None);
            }
            _ if starts_other_operand(word) => self.other(start)?,
            _ => {
                let mask = self.function.target.mask_by_mir_name(word);
                Operand::Mask(mask.ok_or_else(|| self.cursor.unknown("operand", word))?)
            }
        }))
    }

    /// What begins with `%` and a letter.
    fn reference(&mut self) -> Result<Operand> {
        let start = self.cursor.at;
        let operand = if self.cursor.eat("%bb.") {
            Operand::Block(self.block_number()?)
        } else if self.cursor.eat("%stack.") {
            Operand::Slot(placed(start, self.names.slot(self.function, false, self.cursor.number()?))?)
        } else if self.cursor.eat("%fixed-stack.") {
            Operand::Slot(placed(start, self.names.slot(self.function, true, self.cursor.number()?))?)
        } else if self.cursor.eat("%subreg.") {
            Operand::SubReg(self.sub_reg()?)
        } else if ["%ir.", "%ir-block.", "%const.", "%jump-table."]
            .iter()
            .any(|prefix| self.cursor.eat(prefix))
        {
            self.other(start)?
        } else {
            return self.register(RegFlags::empty());
        };
        self.cursor.skip_suffix();
        Ok(operand)
    }

    #[inline(never)]
    pub fn phys_reg(&mut self) -> Result<Reg> {
        let name = self.cursor.name();
        Reg::from_mir_name(name).ok_or_else(|| self.cursor.unknown("register", name))
    }

    #[inline(never)]
    fn sub_reg(&mut self) -> Result<SubReg> {
        let name = self.cursor.name();
        SubReg::from_mir_name(name).ok_or_else(|| self.cursor.unknown("sub-register index", name))
    }

    /// A register, after its flags.
    #[inline(always)]
    pub fn register(&mut self, flags: RegFlags) -> Result<Operand> {
        let start = self.cursor.at;
        let mut operand = RegOperand::new(AnyReg::None, flags);
        if self.cursor.eat_byte(b'%') {
            let vreg = match self.cursor.peek() {
                b'0'..=b'9' => placed(start, self.names.vreg(self.function, self.cursor.number()?))?,
                _ => placed(start, self.names.named_vreg(self.function, self.cursor.word()))?,
            };
            operand.reg = vreg.into();
            if self.cursor.eat_byte(b'.') {
                operand.sub = self.sub_reg()?;
            }
            if self.cursor.peek() == b':' {
                self.class(vreg)?;
            }
        } else if !self.cursor.eat_byte(b'$') {
            return Err(self.cursor.expected("a register"));
        } else if !self.cursor.eat("noreg") {
            operand.reg = self.phys_reg()?.into();
        }
        if self.cursor.skip_spaces() == b'(' {
            operand.tied_def = self.tie_and_type(operand.virt())?;
        }
        Ok(Operand::Reg(operand))
    }

    /// What follows a colon, unless that begins the memory operands.
    #[inline(never)]
    fn class(&mut self, vreg: VReg) -> Result<()> {
        if self.cursor.rest().starts_with(b"::") {
            return Ok(());
        }
        self.cursor.at += 1;
        placed(self.cursor.at, self.names.set_class(self.function, vreg, self.cursor.name()))
    }

    /// The parentheses after a register. Gives the definition that it is tied to.
    #[inline(never)]
    fn tie_and_type(&mut self, vreg: Option<VReg>) -> Result<Option<u8>> {
        let mut tied_def = None;
        while self.cursor.skip_spaces() == b'(' {
            self.cursor.at += 1;
            if self.cursor.eat("tied-def ") {
                let index = u8::try_from(self.cursor.number()?);
                tied_def =
                    Some(index.map_err(|_| self.cursor.error("only the first 256 operands can be tied"))?);
            } else {
                self.low_level_type(vreg)?;
            }
            self.cursor.expect(b')')?;
        }
        Ok(tied_def)
    }

    fn low_level_type(&mut self, vreg: Option<VReg>) -> Result<()> {
        let (Some(vreg), b's' | b'p' | b'<') = (vreg, self.cursor.peek()) else {
            return Err(self.cursor.expected("`tied-def`, or the type of a virtual register"));
        };
        let start = self.cursor.at;
        let ty = self.cursor.balanced(start, b")")?;
        let known = std::mem::replace(&mut self.function.vregs[vreg].ty, ty);
        if !known.is_empty() && self.function.text.get(known) != self.function.text.get(ty) {
            return Err(Error::at(
                start,
                format!("`{}` already has another type", self.names.spelling(vreg)),
            ));
        }
        Ok(())
    }

    fn custom_mask(&mut self) -> Result<Operand> {
        self.cursor.expect(b'(')?;
        let mut preserved = RegSet::new();
        while self.cursor.skip_spaces() != b')' {
            self.cursor.expect(b'$')?;
            // The list has the halves and the tuples of each dword too, some of which nothing else can name.
            if let Some(reg) = Reg::from_mir_name(self.cursor.name()).filter(|reg| !reg.is_half()) {
                preserved.insert(reg);
            }
            self.cursor.eat_byte(b',');
        }
        self.cursor.expect(b')')?;
        Ok(Operand::CustomMask(self.function.custom_masks.push(preserved)))
    }
}
