//! What a seed decides before any code is written: the chip, the kind of function, the budget.

use amdgpu_passes::options::Stress;
use amdgpu_regs::CallingConv;
use fastrand::Rng;

/// One or more processors of each family, with the features that change how registers are used.
pub const CHIPS: [(&str, &str); 20] = [
    ("gfx600", ""),
    ("gfx700", ""),
    ("gfx803", ""),
    ("gfx900", ""),
    ("gfx906", "+enable-flat-scratch"),
    ("gfx908", ""),
    ("gfx90a", ""),
    ("gfx942", ""),
    ("gfx950", ""),
    ("gfx1010", ""),
    ("gfx1030", ""),
    ("gfx1030", "+wavefrontsize64"),
    ("gfx1030", "+enable-flat-scratch"),
    ("gfx1100", "-real-true16"),
    ("gfx1100", "+real-true16"),
    ("gfx1100", "+wavefrontsize64"),
    ("gfx1150", "+real-true16"),
    ("gfx1201", "+real-true16"),
    ("gfx1200", "+wavefrontsize64"),
    ("gfx1250", ""),
];

bitflags::bitflags! {
    /// The constructs that a function may have. Each seed leaves some out, so that the rest come thicker.
    #[derive(Clone, Copy, Debug, PartialEq, Eq)]
    pub struct Constructs: u32 {
        /// Divergent ifs, with and without an else.
        const DIVERGENT_IFS = 1;
        /// Divergent loops.
        const DIVERGENT_LOOPS = 1 << 1;
        /// Branches and loops of the whole wave.
        const UNIFORM_FLOW = 1 << 2;
        /// Loops over the distinct values of a divergent operand.
        const WATERFALLS = 1 << 3;
        /// Tuples wider than four dwords.
        const WIDE_TUPLES = 1 << 4;
        /// Tuples with undefined parts, and values that only some lanes define.
        const UNDEFINED_PARTS = 1 << 5;
        /// Strict whole-wave and whole-quad code.
        const WHOLE_WAVE = 1 << 6;
        /// DPP, permlane, readlane and writelane.
        const CROSS_LANE = 1 << 7;
        /// Cross-lane reads, under a narrow mask, of values that were defined under a wide one.
        const INACTIVE_READS = 1 << 8;
        /// Accumulator registers, MFMA and WMMA.
        const MATRIX = 1 << 9;
        /// Calls.
        const CALLS = 1 << 10;
        /// Stack objects, stack arguments and dynamic allocations.
        const STACK = 1 << 11;
        /// A stack object that puts spill slots out of an immediate's reach.
        const LARGE_FRAME = 1 << 12;
        /// SCC and VCC kept live across other code.
        const LIVE_FLAGS = 1 << 13;
        /// Indexed reads and writes of tuples.
        const INDEXING = 1 << 14;
        /// 16-bit registers.
        const HALVES = 1 << 15;
        /// Inline assembly with tied, early-clobber and fixed operands.
        const ASSEMBLY = 1 << 16;
        /// Image samples; in a pixel shader also exact regions and demotion.
        const IMAGES = 1 << 17;
        /// What scheduling and phi elimination do to mask code: other instructions inside it, and masks
        /// that terminators copy.
        const MIXED_MASK_CODE = 1 << 18;
        /// Loops with two entries, and loops that lanes leave in the middle.
        const IRREGULAR_LOOPS = 1 << 19;
    }
}

/// Everything that determines a generated function, and how it is to be lowered.
#[derive(Clone, Debug)]
pub struct Recipe {
    /// The source of every choice that is not made here.
    pub seed: u64,
    /// The processor and its features.
    pub chip: (&'static str, &'static str),
    /// A kernel, a pixel shader or a callable function.
    pub convention: CallingConv,
    /// What it may contain.
    pub constructs: Constructs,
    /// About how many instructions it has.
    pub instructions: usize,
    /// About how many dwords stay live, in scalar and in vector registers.
    pub pressure: [u32; 2],
    /// The budget, and the fallbacks to force.
    pub stress: Stress,
    /// Whether the function's own attributes state the vector budget too.
    pub declares_budget: bool,
    /// The statements to leave out, for shrinking.
    pub skipped: Vec<u64>,
}

/// The control flow of a [large](Recipe::large) function.
#[derive(Clone, Copy, Debug, PartialEq, Eq, clap::ValueEnum)]
pub enum Shape {
    /// One block.
    Block,
    /// Nested loops and ifs, with a block for every twenty or so instructions.
    Loops,
}

impl Recipe {
    /// The small function that `seed` stands for. Consecutive seeds go through all of [`CHIPS`].
    pub fn new(seed: u64) -> Self {
        let mut rng = Rng::with_seed(seed ^ 0x5eed_0fa1_1c41_b500);
        let conventions =
            [CallingConv::Kernel, CallingConv::Kernel, CallingConv::C, CallingConv::C, CallingConv::Ps];
        let convention = rng.choice(conventions.into_iter().chain([CallingConv::Gfx]).collect::<Vec<_>>());
        let mut constructs = Constructs::from_bits_truncate(rng.u32(..) | rng.u32(..) & rng.u32(..));
        constructs.set(Constructs::LARGE_FRAME, rng.u8(..5) == 0);
        // Callee-saved VGPRs start at v40 and SGPRs at s30, so some budgets must reach past those.
        let vgprs =
            [Some(rng.u16(10..20)), Some(rng.u16(12..32)), Some(rng.u16(42..64)), None][rng.usize(..4)];
        let sgprs = [Some(rng.u16(24..30)), Some(rng.u16(28..48)), None][rng.usize(..3)];
        let stress = Stress {
            sgprs,
            vgprs,
            agprs: vgprs.map(|vgprs| rng.u16(10..=vgprs)),
            no_plan: rng.u8(..6) == 0,
            no_easy_placement: rng.u8(..8) == 0,
            no_lanes: rng.u8(..8) == 0,
            no_recompute: rng.u8(..8) == 0,
            no_temporaries: rng.u8(..5) == 0,
        };
        let mut around = |budget: u16| u32::from(budget) * rng.u32(5..18) / 10;
        let pressure = [around(sgprs.unwrap_or(24)), around(vgprs.unwrap_or(32))];
        Self {
            seed,
            chip: CHIPS[seed as usize % CHIPS.len()],
            convention: convention.unwrap_or_default(),
            constructs,
            instructions: rng.usize(40..220),
            pressure,
            stress,
            declares_budget: rng.bool(),
            skipped: Vec::new(),
        }
    }

    /// A kernel of about this many instructions that keeps more values live than the chip has registers.
    pub fn large(instructions: usize, shape: Shape) -> Self {
        let flow = Constructs::DIVERGENT_IFS | Constructs::DIVERGENT_LOOPS | Constructs::UNIFORM_FLOW;
        Self {
            seed: 1,
            chip: ("gfx1100", ""),
            convention: CallingConv::Kernel,
            constructs: Constructs::WIDE_TUPLES
                | if shape == Shape::Loops { flow } else { Constructs::empty() },
            instructions,
            pressure: [120, 300],
            stress: Stress::default(),
            declares_budget: false,
            skipped: Vec::new(),
        }
    }
}
