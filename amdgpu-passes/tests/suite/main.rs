//! The tests of the library, in one binary.

mod allocate;
mod calls;
mod check;
mod check_frames;
mod check_lanes;
mod clean_up;
mod explain;
mod frames;
mod generic;
mod late_branches;
mod legalize;
mod limits;
mod live_regs;
mod lower_copies;
mod mir_text;
mod one_lane;
mod parallel_copy;
mod queries;
mod rewrites;
mod simplify;
mod valu_recipes;
mod verify;
