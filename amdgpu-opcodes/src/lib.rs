//! Operand and flag facts of AMD GPU machine opcodes.
