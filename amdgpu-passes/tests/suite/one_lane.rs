//! One lane of a machine that knows only the instructions that move and swap registers.

use amdgpu_passes::ir::{Function, Inst, Operand};
use amdgpu_passes::isa::op;
use amdgpu_passes::regs::{File, Reg};
use std::collections::HashMap;

/// The value of every 16-bit half. Before it is written, each holds a number of its own.
#[derive(Default)]
pub struct Lane {
    written: HashMap<Reg, u64>,
    memory: Vec<u64>,
}

pub fn halves(reg: Reg) -> impl Iterator<Item = Reg> {
    (0..reg.halves()).map(move |half| Reg::from_halves(reg.file(), reg.first_half() + half, 1))
}

impl Lane {
    pub fn after(function: &Function, insts: &[Inst]) -> Self {
        let mut lane = Self::default();
        insts.iter().for_each(|&inst| lane.run(function, inst));
        lane
    }

    pub fn read(&self, reg: Reg) -> Vec<u64> {
        let initial = |half: Reg| {
            fastrand::Rng::with_seed((half.file() as u64) << 16 | u64::from(half.first_half())).u64(..)
        };
        halves(reg).map(|half| self.written.get(&half).copied().unwrap_or_else(|| initial(half))).collect()
    }

    /// The halves that no longer hold their first value.
    pub fn changed(&self) -> impl Iterator<Item = Reg> + '_ {
        self.written.keys().copied().filter(|&half| self.read(half) != Lane::default().read(half))
    }

    fn write(&mut self, reg: Reg, value: Vec<u64>) {
        assert_eq!(usize::from(reg.halves()), value.len());
        self.written.extend(halves(reg).zip(value));
    }

    fn run(&mut self, function: &Function, inst: Inst) {
        let (opcode, operands) = (function.opcode(inst), function.operands(inst));
        let reg = |index: usize| operands[index].phys().unwrap();
        let xor = |a, b| std::iter::zip(self.read(reg(a)), self.read(reg(b))).map(|(a, b)| a ^ b).collect();
        assert!(opcode.exists_on(&function.target), "{opcode}");
        for (operand, facts) in operands.iter().zip(opcode.operands()) {
            if let Some((reg, class)) = operand.phys().zip(facts.class(&function.target)) {
                assert!(function.target.class(class).contains(reg), "{opcode} can't take {reg}");
            }
        }
        let value = match opcode {
            op::V_SWAP_B32 | op::V_SWAP_B16 => {
                assert_eq!((reg(0), reg(1)), (reg(3), reg(2)));
                let (first, second) = (self.read(reg(0)), self.read(reg(1)));
                self.write(reg(1), first);
                second
            }
            op::V_XOR_B32_e32 => xor(1, 2),
            op::V_XOR_B16_t16_e64 => xor(2, 4),
            op::S_XOR_B32 | op::S_XOR_B64 => {
                let value = xor(1, 2);
                self.write(Reg::SCC, vec![0; 2]);
                value
            }
            op::V_PK_MOV_B32 => {
                let pick =
                    |modifiers: Operand, reg: Reg| reg.dword((modifiers.imm().unwrap() >> 2 & 1) as u16);
                [self.read(pick(operands[1], reg(2))), self.read(pick(operands[3], reg(4)))].concat()
            }
            op::V_MOV_B32_sdwa => {
                let word = |index: usize, of: Reg| {
                    if operands[index] == Operand::Imm(5) { of.hi16() } else { of.lo16() }
                };
                return self.write(word(4, reg(0)), self.read(word(6, reg(2))));
            }
            op::V_MOV_B16_t16_e32 => self.read(reg(1))[..1].to_vec(),
            op::V_MOV_B16_t16_e64 => self.read(reg(2))[..1].to_vec(),
            op::SI_SPILL_S32_SAVE | op::SI_SPILL_V32_SAVE | op::SI_SPILL_A32_SAVE => {
                return self.memory = self.read(reg(0));
            }
            op::SI_SPILL_S32_RESTORE | op::SI_SPILL_V32_RESTORE | op::SI_SPILL_A32_RESTORE => {
                self.memory.clone()
            }
            op::V_ACCVGPR_WRITE_B32_e64 => {
                assert!(reg(1).file() == File::Vgpr || function.target.has_unified_vector_file());
                self.read(reg(1))
            }
            op::COPY | op::S_MOV_B32 | op::S_MOV_B64 | op::V_MOV_B32_e32 | op::V_MOV_B64_e32 => {
                self.read(reg(1))
            }
            op::V_ACCVGPR_READ_B32_e64 | op::V_ACCVGPR_MOV_B32 => self.read(reg(1)),
            _ => panic!("{opcode} is not a move"),
        };
        self.write(reg(0), value);
    }
}
