//! Instructions that the executor doesn't interpret: their results are a hash of all that they read.

use super::Wave;
use super::meaning::Decoded;
use super::trace::operand_key;
use super::value::{LANES, Lanes, Scalar, mix};
use amdgpu_passes::ir::{Operand, RegFlags};
use amdgpu_passes::isa::{Encoding, Opcode, ValueType, op};
use amdgpu_regs::{File, Reg};

/// The flag of inline assembly that has side effects.
const ASM_SIDE_EFFECTS: u64 = 1;

/// Which other lanes a result depends on.
enum Reach {
    /// The lane whose number differs in these bits, if it is active.
    Active(usize),
    /// That lane, active or not.
    Any(usize),
}

fn reach(opcode: Opcode) -> Option<Reach> {
    if opcode.is(Encoding::DPP) {
        Some(Reach::Active(5))
    } else if opcode.is(Encoding::WQM) {
        Some(Reach::Active(3))
    } else if opcode.is(Encoding::MAI | Encoding::WMMA | Encoding::SWMMAC)
        || opcode.name().starts_with("V_PERMLANE")
    {
        Some(Reach::Any(17))
    } else {
        None
    }
}

/// The hash of an instruction's inputs. Uniform inputs are kept apart while nothing else was read.
struct Inputs {
    uniform: Scalar,
    per_lane: Option<Lanes>,
}

impl Inputs {
    fn add_scalar(&mut self, value: Scalar) {
        match &mut self.per_lane {
            Some(state) => *state = state.zip(&Lanes::splat(value), mix),
            None => {
                let poisoned = self.uniform.is_poisoned() || value.truncate(32).is_poisoned();
                self.uniform = Scalar::new(mix(self.uniform.bits as u32, value.bits as u32).into(), poisoned);
            }
        }
    }

    fn add_lanes(&mut self, value: &Lanes) {
        let state = self.per_lane.get_or_insert_with(|| Lanes::splat(self.uniform));
        *state = state.zip(value, mix);
    }
}

impl Wave<'_> {
    pub(super) fn run_hashed(&mut self, opcode: Opcode, decoded: &Decoded, operands: &[Operand]) {
        let is_asm = opcode == op::INLINEASM;
        let operands =
            if is_asm { operands } else { &operands[..opcode.operands().len().min(operands.len())] };
        let observable =
            if is_asm { self.scalar(operands[1]).bits & ASM_SIDE_EFFECTS != 0 } else { decoded.observable };
        let per_lane = !opcode.is(Encoding::SALU | Encoding::SMRD);
        let observe = observable && (self.exec() != 0 || !per_lane || is_asm);
        self.clobber_early(operands);
        if observe {
            self.begin_event(decoded.tag, per_lane);
        }
        let has_results = is_asm || opcode.num_defs() > 0 || !opcode.implicit_defs().is_empty();
        let mut inputs = Inputs { uniform: Scalar::known(decoded.tag.into()), per_lane: None };
        for (index, &operand) in operands.iter().enumerate() {
            if decoded.reads_lane_mask && Some(index) == decoded.sources[2] {
                continue;
            }
            let Some(reg) = operand.reg() else {
                // Modifiers that are zero don't count, so that an operation's forms hash alike.
                let ty = opcode.operands().get(index).and_then(|facts| facts.kind.value_type());
                if ty.is_some() || !is_asm && operand != Operand::Imm(0) {
                    let value = self.scalar(operand);
                    let dwords = if matches!(ty, Some(ValueType::I64 | ValueType::F64)) { 2 } else { 1 };
                    for dword in 0..dwords {
                        inputs.add_scalar(value.shuffle(|bits| bits >> (32 * dword)));
                    }
                    if observe {
                        self.observe(operand_key(index, 0), Lanes::splat(value));
                    }
                }
                continue;
            };
            if !reg.reads() || reg.is_implicit() && reg.phys().is_some_and(|reg| reg.file() == File::Special)
            {
                continue;
            }
            // The hardware has one field for a result and the source tied to it.
            let tied = reg.tied_def.filter(|_| reg.phys().is_some()).map(|def| operands[usize::from(def)]);
            let place = self.place(tied.unwrap_or(operand));
            for dword in 0..place.dwords() {
                // With no lane active, assembly still sees its scalars, but no vector.
                if observe && (!place.vector || self.exec() != 0) {
                    self.observe(operand_key(index, dword), self.registers.lanes(place, dword));
                }
                if has_results && place.vector {
                    inputs.add_lanes(&self.registers.lanes(place, dword));
                } else if has_results {
                    inputs.add_scalar(self.registers.scalar_dword(place, dword));
                }
            }
        }
        if decoded.reads_lane_mask {
            inputs.add_lanes(&Lanes::from_mask(self.lane_mask_input(decoded, operands)));
        }
        for reg in [Reg::M0, Reg::SCC].into_iter().filter(|reg| opcode.implicit_uses().contains(reg)) {
            let value = if reg == Reg::SCC { self.scc() } else { self.registers.get(reg) };
            inputs.add_scalar(value);
            if observe {
                self.observe(u32::MAX, Lanes::splat(value));
            }
        }
        if has_results {
            let low = decoded.carries_upwards.then(|| self.hash_low_dwords(decoded, operands));
            self.write_hashes(opcode, operands, inputs);
            if let Some(low) = low {
                self.registers.set_lanes(
                    self.place(operands[0]),
                    0,
                    &low,
                    if per_lane { self.exec() } else { 1 },
                );
            }
        }
    }

    /// The low dword of a wide sum or product. Code relies on its not depending on the high dwords.
    fn hash_low_dwords(&self, decoded: &Decoded, operands: &[Operand]) -> Lanes {
        let sources = operands.iter().filter(|operand| operand.reg().is_none_or(|reg| reg.reads()));
        sources.fold(Lanes::splat(Scalar::known(decoded.tag.into())), |state, &source| {
            state.zip(&self.lanes(source, 0), mix)
        })
    }

    /// Writes the results that may be written before the sources are read.
    fn clobber_early(&mut self, operands: &[Operand]) {
        for (index, operand) in operands.iter().enumerate() {
            let is_tied = || {
                operands.iter().any(|other| other.reg().is_some_and(|reg| reg.tied_def == Some(index as u8)))
            };
            if operand.reg().is_some_and(|reg| reg.flags.contains(RegFlags::EARLY_CLOBBER)) && !is_tied() {
                let whole_dwords = operand.phys().filter(|reg| !reg.is_half());
                whole_dwords
                    .into_iter()
                    .flat_map(Reg::each_dword)
                    .for_each(|reg| self.trash(reg, self.exec()));
            }
        }
    }

    fn write_hashes(&mut self, opcode: Opcode, operands: &[Operand], inputs: Inputs) {
        let exec = self.exec();
        let mut state = inputs.per_lane.unwrap_or_else(|| Lanes::splat(inputs.uniform));
        if let Some(reach) = reach(opcode) {
            let (flip, readable) = match reach {
                Reach::Any(flip) if !self.settings.foreign => (flip, u64::MAX),
                Reach::Any(flip) | Reach::Active(flip) => (flip, exec),
            };
            let mut others = Lanes::splat(Scalar::default());
            for lane in (0..LANES).filter(|lane| readable >> (lane ^ flip) & 1 != 0) {
                others.bits[lane] = state.bits[lane ^ flip];
                others.poison[0] |= (state.poisoned() >> (lane ^ flip) & 1) << lane;
            }
            state = state.zip(&others, mix);
        }
        let is_lane_mask = opcode.is(Encoding::VOPC) || opcode.is(Encoding::VALU) && opcode.num_defs() == 2;
        let is_lane_mask = is_lane_mask || opcode.name().starts_with("V_CMP");
        // A scalar result of a vector instruction comes from the first active lane.
        let first = match inputs.per_lane {
            Some(_) => state.lane(exec.trailing_zeros() as usize % LANES).xor(Scalar::new(0, exec == 0)),
            None => inputs.uniform,
        };
        let mut count = 0;
        for &result in operands.iter().filter(|operand| operand.reg().is_some_and(|reg| reg.is_def())) {
            if is_lane_mask && !self.place(result).vector {
                continue;
            }
            let place = self.result_place(result);
            for dword in 0..place.dwords() {
                count += 1;
                if place.vector {
                    let value = Lanes::from_fn(state.poisoned(), |lane| mix(state.bits[lane], count));
                    self.registers.set_lanes(place, dword, &value, exec);
                } else {
                    let value = Scalar::new(mix(first.bits as u32, count).into(), first.is_poisoned());
                    self.registers.set_scalar_dword(place, dword, value);
                }
            }
        }
        if is_lane_mask || opcode.implicit_defs().contains(&Reg::VCC) {
            self.write_lane_mask(opcode, operands, state.mask_where(|lane| state.bits[lane] & 1 != 0));
        }
        for reg in [Reg::M0, Reg::SCC].into_iter().filter(|reg| opcode.implicit_defs().contains(reg)) {
            self.registers.set(reg, Scalar::new(mix(first.bits as u32, 0).into(), first.is_poisoned()));
        }
    }
}
