//! Copies, and the vector instructions that are run exactly.

use super::meaning::{Comparison, Decoded, VectorOp};
use super::registers::Place;
use super::value::{Lanes, Scalar};
use super::{Step, Wave};
use amdgpu_passes::ir::Operand;
use amdgpu_passes::isa::Opcode;
use amdgpu_regs::{Reg, SubReg};

/// The source modifier that selects the high half of a packed operand.
const SELECT_HIGH: u64 = 4;

fn is_indexing_pseudo(opcode: Opcode) -> bool {
    opcode.name().contains("INDIRECT_REG")
}

impl Wave<'_> {
    /// Copies the lanes `mask` of `source`. All of it is read before any of it is written.
    pub(super) fn copy(&mut self, result: Operand, source: Operand, mask: u64) {
        let (to, from) = (self.place(result), self.place(source));
        if result.phys() == Some(Reg::SCC) {
            let comparison = Comparison::not_equal(32 * from.dwords().clamp(1, 2) as u32);
            let set = self.compare_scalars(comparison, self.scalar(source), Scalar::default());
            return self.registers.set(Reg::SCC, set);
        }
        if source.phys() == Some(Reg::SCC) {
            return self.write_scalar(result, self.scc().shuffle(u64::wrapping_neg));
        }
        if !to.vector && !from.vector && to.dwords() <= 2 {
            return self.write_scalar(result, self.scalar(source));
        }
        let mut values = std::mem::take(&mut self.scratch_values);
        values.extend((0..to.dwords()).map(|dword| self.lanes(source, dword)));
        if from.is_half() && !to.is_half() {
            values[0].poison[1] = u64::MAX;
        }
        self.result_place(result);
        for (dword, value) in values.drain(..).enumerate() {
            if to.vector || from.vector {
                self.registers.set_lanes(to, dword, &value, mask);
            } else {
                self.registers.set_scalar_dword(to, dword, value.lane(0));
            }
        }
        self.scratch_values = values;
    }

    pub(super) fn move_packed(&mut self, operands: &[Operand]) {
        let values = [1, 3].map(|modifiers| {
            let source = operands[modifiers + 1];
            let high = self.scalar(operands[modifiers]).bits & SELECT_HIGH != 0 && source.reg().is_some();
            self.lanes(source, high.into())
        });
        let place = self.result_place(operands[0]);
        for (dword, value) in values.iter().enumerate() {
            self.registers.set_lanes(place, dword, value, self.exec());
        }
    }

    pub(super) fn swap(&mut self, operands: &[Operand]) {
        let values = [self.lanes(operands[2], 0), self.lanes(operands[3], 0)];
        self.write_lanes(operands[0], &values[0]);
        self.write_lanes(operands[1], &values[1]);
    }

    /// The lane mask that an instruction reads: its third source, or VCC.
    pub(super) fn lane_mask_input(&self, decoded: &Decoded, operands: &[Operand]) -> Scalar {
        match decoded.sources[2] {
            Some(index) => self.scalar(operands[index]),
            None => self.registers.get(self.function.target.vcc()),
        }
    }

    /// Gives a lane mask to the instruction's scalar result, and to VCC and EXEC if it writes those.
    pub(super) fn write_lane_mask(&mut self, opcode: Opcode, operands: &[Operand], mask: Scalar) {
        let target = self.function.target;
        let mask = mask.and(Scalar::known(self.exec()));
        if let Some(&result) =
            operands[..opcode.num_defs()].iter().find(|&&result| !self.place(result).vector)
        {
            self.write_scalar(result, mask);
        }
        for (listed, actual) in [(Reg::VCC, target.vcc()), (Reg::EXEC, target.exec())] {
            if opcode.implicit_defs().iter().any(|reg| reg.overlaps(listed)) {
                self.registers.set(actual, mask);
            }
        }
    }

    pub(super) fn run_vector(
        &mut self,
        opcode: Opcode,
        op: VectorOp,
        decoded: &Decoded,
        operands: &[Operand],
    ) {
        let source = |index: usize| decoded.sources[index].map(|index| self.lanes(operands[index], 0));
        let a = source(0).unwrap_or(Lanes::UNDEFINED);
        let b = source(1).unwrap_or(a);
        let mut result = match op {
            VectorOp::Add => a.zip(&b, u32::wrapping_add),
            VectorOp::Subtract => a.zip(&b, u32::wrapping_sub),
            VectorOp::SubtractReversed => b.zip(&a, u32::wrapping_sub),
            VectorOp::And | VectorOp::Or => {
                let combine = if op == VectorOp::And { Scalar::and } else { Scalar::or };
                let mut result =
                    if op == VectorOp::And { a.zip(&b, |a, b| a & b) } else { a.zip(&b, |a, b| a | b) };
                for lane in super::value::lanes_in(result.poisoned() & self.exec()) {
                    result.set_lane(lane, combine(a.lane(lane), b.lane(lane)));
                }
                result
            }
            VectorOp::Xor => a.zip(&b, |a, b| a ^ b),
            VectorOp::Not => a.zip(&b, |a, _| !a),
            VectorOp::Reverse => a.zip(&b, |a, _| a.reverse_bits()),
            VectorOp::ShiftLeftReversed => b.zip(&a, u32::wrapping_shl),
            VectorOp::ShiftRightReversed => b.zip(&a, u32::wrapping_shr),
            VectorOp::ShiftLeftAdd => a.zip(&b, u32::wrapping_shl),
            VectorOp::Multiply => a.zip(&b, u32::wrapping_mul),
            VectorOp::MultiplySigned24 => {
                a.zip(&b, |a, b| ((a << 8) as i32 >> 8).wrapping_mul((b << 8) as i32 >> 8) as u32)
            }
            VectorOp::Multiply24 => a.zip(&b, |a, b| (a & 0xff_ffff).wrapping_mul(b & 0xff_ffff)),
        };
        let addend = match decoded.reads_lane_mask {
            true => Some(Lanes::from_mask(self.lane_mask_input(decoded, operands))),
            false => source(2),
        };
        if let Some(addend) = &addend {
            result = result.zip(addend, u32::wrapping_add);
        }
        let writes_carry = opcode.num_defs() == 2 || !opcode.implicit_defs().is_empty();
        let carry = writes_carry.then(|| {
            result.mask_where(|lane| match op {
                VectorOp::Subtract => a.bits[lane] < b.bits[lane],
                VectorOp::SubtractReversed => b.bits[lane] < a.bits[lane],
                _ => {
                    result.bits[lane] < a.bits[lane] || result.bits[lane] == a.bits[lane] && b.bits[lane] != 0
                }
            })
        });
        self.write_lanes(operands[0], &result);
        if let Some(carry) = carry {
            self.write_lane_mask(opcode, operands, carry);
        }
    }

    /// Takes source `when_set` in the lanes of the mask, and the other of the first two elsewhere.
    pub(super) fn select(&mut self, when_set: usize, decoded: &Decoded, operands: &[Operand]) {
        let source =
            |index: usize| decoded.sources[index].map_or(Lanes::UNDEFINED, |at| self.lanes(operands[at], 0));
        let mask = self.lane_mask_input(decoded, operands);
        let mut result = source(1 - when_set);
        result.blend(&source(when_set), mask.bits);
        result.poison = result.poison.map(|half| half | mask.poison);
        self.write_lanes(operands[0], &result);
    }

    pub(super) fn compare(
        &mut self,
        opcode: Opcode,
        test: Comparison,
        decoded: &Decoded,
        operands: &[Operand],
    ) {
        let dwords =
            |dword| [0, 1].map(|index| self.lanes(operands[decoded.sources[index].unwrap_or(0)], dword));
        let [a, b] = dwords(0);
        let mut mask;
        if test.bits == 32 {
            mask = a.mask_where(|lane| self.holds(test, a.bits[lane].into(), b.bits[lane].into()));
        } else {
            let [high_a, high_b] = dwords(1);
            let join = |low: &Lanes, high: &Lanes, lane: usize| {
                u64::from(high.bits[lane]) << 32 | u64::from(low.bits[lane])
            };
            mask = a.mask_where(|lane| self.holds(test, join(&a, &high_a, lane), join(&b, &high_b, lane)));
            mask.poison |= high_a.poisoned() | high_b.poisoned();
        }
        mask.poison |= b.poisoned();
        self.write_lane_mask(opcode, operands, mask);
    }

    fn lane_number(&self, operand: Operand) -> (usize, Scalar) {
        let number = self.scalar(operand).truncate(32);
        (
            number.bits as usize % usize::from(self.function.target.wave_size()),
            Scalar::new(0, number.is_poisoned()),
        )
    }

    pub(super) fn read_lane(&mut self, operands: &[Operand]) {
        let (lane, mut poison) = self.lane_number(operands[2]);
        if self.settings.foreign && operands[1].virt().is_some() && self.exec() >> lane & 1 == 0 {
            poison.poison = u64::MAX;
        }
        self.write_scalar(operands[0], self.lanes(operands[1], 0).lane(lane).xor(poison));
    }

    pub(super) fn read_first_lane(&mut self, operands: &[Operand]) {
        let value = self.lanes(operands[1], 0).lane(self.exec().trailing_zeros() as usize % 64);
        self.write_scalar(operands[0], value.xor(Scalar::new(0, self.exec() == 0)));
    }

    /// Writes one lane, active or not. The tied source is the same register.
    pub(super) fn write_lane(&mut self, operands: &[Operand]) {
        let (lane, poison) = self.lane_number(operands[2]);
        let value = Lanes::splat(self.scalar(operands[1]).xor(poison));
        let place = self.result_place(operands[0]);
        self.registers.set_lanes(place, 0, &value, 1 << lane);
    }

    /// The array of an indexing instruction, and the element in it that the index selects. `named` is the
    /// array in a pseudo, and in a real instruction the element that the index counts from.
    fn element(&self, opcode: Opcode, operands: &[Operand], named: Operand) -> Step<(Place, usize)> {
        let (named, explicit) = (self.place(named), opcode.operands().len());
        let (array, first) = if is_indexing_pseudo(opcode) {
            let sub = SubReg::from_number(self.scalar(operands[explicit - 1]).bits as u16);
            (named, sub.map_or(0, |sub| sub.channel().into()))
        } else {
            let mut arrays = operands[explicit..].iter().map(|&operand| self.place(operand));
            let array = arrays.find(|array| array.overlaps(named)).unwrap_or(named);
            (array, named.offset_in(array))
        };
        let index = match opcode.name().contains("GPR_IDX") {
            true => self.scalar(operands[explicit - 2]),
            false => self.registers.get(Reg::M0),
        };
        let element = self.defined(index.truncate(32), "an index")? as usize + first;
        if element >= array.dwords() && !self.settings.foreign {
            return Err(
                self.fault(format_args!("element {element} is outside an array of {}", array.dwords()))
            );
        }
        Ok((array, element % array.dwords()))
    }

    pub(super) fn read_indirect(&mut self, opcode: Opcode, operands: &[Operand]) -> Step {
        let (array, element) = self.element(opcode, operands, operands[1])?;
        self.write_lanes(operands[0], &self.registers.lanes(array, element));
        Ok(())
    }

    pub(super) fn write_indirect(&mut self, opcode: Opcode, operands: &[Operand]) -> Step {
        let (array, element) = self.element(opcode, operands, operands[0])?;
        let value = self.lanes(operands[1 + usize::from(is_indexing_pseudo(opcode))], 0);
        self.registers.set_lanes(array, element, &value, self.exec());
        Ok(())
    }
}
