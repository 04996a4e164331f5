//! A function's blocks and instructions.

use super::conform;
use super::cursor::Cursor;
use super::names::Names;
use super::operand::reg_flag;
use crate::ir::{Block, Edge, EntityRef, Function, InstFlags, LiveIn, Operand, RegFlags, Text};
use crate::mir::keys::{INST_FLAGS, meaning};
use crate::{Error, Result};
use amdgpu_opcodes::{Flags, Opcode, op};
use cranelift_entity::SecondaryMap;
use std::ops::Range;

pub(super) struct BodyReader<'a, 'b> {
    pub cursor: Cursor<'a>,
    pub function: &'a mut Function,
    pub names: &'a mut Names<'b>,
    pub operands: Vec<Operand>,
    blocks: SecondaryMap<Block, BlockState>,
    in_bundle: bool,
    /// The words last seen between the results and an opcode, with the space after them, and their meaning.
    last_flags: Option<(&'a [u8], InstFlags)>,
}

#[derive(Clone, Copy, Default)]
struct BlockState {
    has_label: bool,
    lists_successors: bool,
    first_mention: Option<u32>,
}

/// What may follow the operands.
#[derive(Default)]
pub(super) struct Trailer {
    pub annotations: Text,
    pub debug_location: Text,
    memory: Text,
}

pub(super) fn read(
    text: &str,
    range: Range<usize>,
    function: &mut Function,
    names: &mut Names,
) -> Result<()> {
    // Enough for most code as llc prints it. More would spread the heap over more huge pages.
    function.reserve(range.len() / 56, range.len() / 11);
    let cursor = Cursor::new(text, range);
    let blocks = SecondaryMap::new();
    let mut reader = BodyReader {
        cursor,
        function,
        names,
        operands: Vec::new(),
        blocks,
        in_bundle: false,
        last_flags: None,
    };
    while !reader.cursor.is_done() {
        reader.line()?;
    }
    reader.finish()
}

impl BodyReader<'_, '_> {
    fn line(&mut self) -> Result<()> {
        self.cursor.eat("    ");
        match self.cursor.skip_spaces() {
            b'\n' | b';' | b'#' => {}
            b'b' if self.cursor.eat("bb.") => self.label()?,
            b's' if self.cursor.eat("successors:") => {
                let block = self.current_block()?;
                self.blocks[block].lists_successors = true;
                self.list(|reader| reader.successor(block))?;
            }
            b'l' if self.cursor.eat("liveins:") => {
                let block = self.current_block()?;
                self.list(|reader| reader.live_in(block))?;
            }
            b'}' if self.in_bundle => {
                self.cursor.at += 1;
                self.in_bundle = false;
            }
            _ => {
                self.instruction()?;
                if self.cursor.peek() == b'{' && !self.in_bundle {
                    self.cursor.at += 1;
                    self.in_bundle = true;
                    return Ok(());
                }
            }
        }
        self.cursor.end_line()
    }

    fn list(&mut self, mut item: impl FnMut(&mut Self) -> Result<()>) -> Result<()> {
        let mut more = !matches!(self.cursor.skip_spaces(), b'\n' | b';');
        while more {
            self.cursor.skip_spaces();
            item(self)?;
            self.cursor.skip_spaces();
            more = self.cursor.eat_byte(b',');
        }
        Ok(())
    }

    /// The block whose number comes next.
    pub fn block_number(&mut self) -> Result<Block> {
        let start = self.cursor.at;
        let block =
            self.names.block(self.function, self.cursor.number()?).map_err(|why| Error::at(start, why))?;
        self.blocks[block].first_mention.get_or_insert(start as u32);
        Ok(block)
    }

    fn label(&mut self) -> Result<()> {
        if self.in_bundle {
            return Err(self.cursor.expected("`}` before the next block"));
        }
        let block = self.block_number()?;
        if std::mem::replace(&mut self.blocks[block].has_label, true) {
            return Err(self.cursor.error(format!("`{block}` is defined twice")));
        }
        self.function.layout.push(block);
        self.function[block].label = self.cursor.balanced(self.cursor.at, b":")?;
        self.cursor.expect(b':')
    }

    /// The block being read. The first needs no label.
    #[inline(always)]
    fn current_block(&mut self) -> Result<Block> {
        self.function.layout.last().copied().map_or_else(|| self.unlabelled_block(), Ok)
    }

    #[cold]
    fn unlabelled_block(&mut self) -> Result<Block> {
        let block = self.names.block(self.function, 0).map_err(|why| self.cursor.error(why))?;
        self.blocks[block].has_label = true;
        self.function.layout.push(block);
        Ok(block)
    }

    fn successor(&mut self, block: Block) -> Result<()> {
        if !self.cursor.eat("%bb.") {
            return Err(self.cursor.expected("a block"));
        }
        let mut edge = Edge { to: self.block_number()?, probability: None };
        self.cursor.skip_suffix();
        if self.cursor.eat_byte(b'(') {
            let number = u32::try_from(self.cursor.number()?);
            edge.probability = Some(number.map_err(|_| self.cursor.expected("a probability of 32 bits"))?);
            self.cursor.expect(b')')?;
        }
        self.function[block].succs.push(edge);
        Ok(())
    }

    fn live_in(&mut self, block: Block) -> Result<()> {
        self.cursor.expect(b'$')?;
        let mut live_in = LiveIn::from(self.phys_reg()?);
        if self.cursor.eat_byte(b':') {
            live_in.lanes = self.cursor.number()?;
        }
        self.function[block].live_ins.push(live_in);
        Ok(())
    }

    fn instruction(&mut self) -> Result<()> {
        let start = self.cursor.at;
        self.operands.clear();
        let (opcode, mut flags) = self.results_and_opcode()?;
        let mut trailer = Trailer::default();
        if opcode == op::CFI_INSTRUCTION {
            self.cfi_operand()?;
        }
        let mut more = !matches!(self.cursor.skip_spaces(), b'\n' | b';' | b':' | b'{');
        while more {
            self.operand(&mut trailer)?;
            more = self.cursor.eat(", ") || (self.cursor.skip_spaces() == b',' && self.cursor.eat_byte(b','));
        }
        if self.cursor.eat("::") {
            trailer.memory = self.memory_operands()?;
        }
        conform::complete_operands(opcode, &mut self.operands, self.function.target.vcc())
            .map_err(|why| Error::at(start, format!("{opcode} {why}")))?;

        flags.set(InstFlags::BUNDLED, self.in_bundle);
        let inst = self.function.new_inst(opcode, &self.operands);
        let data = &mut self.function[inst];
        (data.flags, data.source_offset) = (flags, start as u32);
        (data.annotations, data.debug_location) = (trailer.annotations, trailer.debug_location);
        data.memory = trailer.memory;
        let block = self.current_block()?;
        self.function[block].insts.push(inst);
        Ok(())
    }

    #[inline]
    fn results_and_opcode(&mut self) -> Result<(Opcode, InstFlags)> {
        let (mut flags, mut reg_flags) = (InstFlags::empty(), RegFlags::empty());
        let mut expects_result = true;
        loop {
            match self.cursor.skip_spaces() {
                b'%' | b'$' if expects_result => {
                    let result = self.register(std::mem::take(&mut reg_flags) | RegFlags::DEF)?;
                    self.operands.push(result);
                    self.cursor.skip_spaces();
                    if !self.cursor.eat_byte(b',') {
                        self.cursor.expect(b'=')?;
                        expects_result = false;
                    }
                }
                b'a'..=b'z' if !expects_result => flags |= self.inst_flags()?,
                b'a'..=b'z' => {
                    let word = self.cursor.word();
                    match reg_flag(word) {
                        Some(flag) => reg_flags |= flag,
                        None => flags |= self.inst_flag(word)?,
                    }
                }
                _ if expects_result && !(reg_flags.is_empty() && self.operands.is_empty()) => {
                    return Err(self.cursor.expected("a register"));
                }
                _ => {
                    let name = self.cursor.name();
                    return Ok((
                        Opcode::from_name(name).ok_or_else(|| self.cursor.unknown("opcode", name))?,
                        flags,
                    ));
                }
            }
        }
    }

    /// One or more flags. They are mostly those of the last instruction that had any.
    fn inst_flags(&mut self) -> Result<InstFlags> {
        if let Some((_, flags)) = self.last_flags.filter(|(text, _)| self.cursor.eat(text)) {
            return Ok(flags);
        }
        let (start, mut flags) = (self.cursor.at, InstFlags::empty());
        while self.cursor.peek().is_ascii_lowercase() {
            let word = self.cursor.word();
            flags |= self.inst_flag(word)?;
            if self.cursor.eat_byte(b' ') {
                self.last_flags = Some((self.cursor.since(start), flags));
            }
        }
        Ok(flags)
    }

    fn inst_flag(&self, word: &[u8]) -> Result<InstFlags> {
        meaning(&INST_FLAGS, word).ok_or_else(|| self.cursor.unknown("opcode", word))
    }

    /// A frame directive is one operand, though it has commas and registers.
    fn cfi_operand(&mut self) -> Result<()> {
        self.cursor.skip_spaces();
        let start = self.cursor.at;
        loop {
            let text = self.cursor.balanced(start, b",")?;
            let has_more = self.cursor.eat_byte(b',');
            self.cursor.skip_spaces();
            if !has_more || self.cursor.rest().starts_with(b"debug-location") {
                self.operands.extend((!text.is_empty()).then_some(Operand::Other(text)));
                return Ok(());
            }
        }
    }

    fn memory_operands(&mut self) -> Result<Text> {
        if self.cursor.skip_spaces() != b'(' {
            return Err(self.cursor.expected("a memory operand"));
        }
        let (start, rest) = (self.cursor.at, self.cursor.rest());
        match memchr::memchr2(b'\n', b';', rest) {
            Some(length) if rest[..=length].ends_with(b")\n") => {
                self.cursor.at += length;
                Ok(self.cursor.text_from(start))
            }
            _ => self.cursor.balanced(start, b""),
        }
    }

    fn finish(mut self) -> Result<()> {
        if self.in_bundle {
            return Err(self.cursor.expected("`}`"));
        }
        if self.function.layout.is_empty() {
            return Err(self.cursor.error("the function has no code"));
        }
        for (block, state) in self.blocks.iter() {
            if let (false, Some(mention)) = (state.has_label, state.first_mention) {
                return Err(Error::at(mention as usize, format!("`{block}` isn't defined")));
            }
        }
        let mut last_source = vec![usize::MAX; self.function.blocks.len()];
        for position in 0..self.function.layout.len() {
            let block = self.function.layout[position];
            if !std::mem::take(&mut self.blocks[block].lists_successors) {
                let targets = implied_successors(self.function, position);
                let targets = targets
                    .filter(|to| std::mem::replace(&mut last_source[to.index()], position) != position);
                self.function[block].succs = targets.map(|to| Edge { to, probability: None }).collect();
            }
        }
        Ok(())
    }
}

/// The successors that a reader assumes for the block at `position` if none are listed, with repeats.
pub(in crate::mir) fn implied_successors(
    function: &Function,
    position: usize,
) -> impl Iterator<Item = Block> {
    let insts = function[function.layout[position]].insts.iter().copied();
    let last = insts.clone().map(|inst| function.opcode(inst)).rfind(|opcode| !opcode.is_debug());
    let falls_through = last.is_none_or(|opcode| !opcode.has(Flags::BARRIER));
    let others = insts.filter(|&inst| !matches!(function.opcode(inst), op::PHI | op::G_PHI));
    let targets =
        others.flat_map(|inst| function.operands(inst).iter().filter_map(|operand| operand.block()));
    targets.chain(function.layout.get(position + 1).copied().filter(|_| falls_through))
}
