//! Takes apart a unit whose definitions and reads fall into sets that no path connects.
//!
//! A reload starts such a set. Each is then free to have a register of its own.

use super::flow::{Flow, NodeId};
use super::lists::Groups;
use super::program::{NO_VALUE, ValueId};

/// A unit's value on entry to a node or on exit from it, in a list of such.
#[derive(Clone, Copy)]
pub struct Record {
    pub node: NodeId,
    pub value: ValueId,
    pub next: u32,
}

/// The end of a list of records.
pub const END: u32 = u32::MAX;

/// The records from `first` on.
#[inline]
pub fn list(records: &[Record], first: u32) -> impl Iterator<Item = &Record> {
    std::iter::successors(records.get(first as usize), |record| records.get(record.next as usize))
}

/// What becomes one value: lists of the nodes that read it before any write, and of nodes' last writes.
#[derive(Clone, Copy)]
pub struct Piece {
    pub reads: u32,
    pub exits: u32,
    /// Whether it has a value at the start of the function.
    pub is_argument: bool,
}

/// What the walk for one piece knows of a node. A stamp is the piece's index, so that nothing needs clearing.
#[derive(Clone, Copy)]
struct Visit {
    writes: u32,
    exit: ValueId,
    wanted: u32,
    entry: ValueId,
}

/// Splits each of `pieces` into its connected parts, and joins the values of each part in `groups`.
pub fn split(pieces: &mut Vec<Piece>, records: &mut Vec<Record>, flow: &Flow, groups: &mut Groups) {
    let mut visits =
        vec![Visit { writes: END, exit: NO_VALUE, wanted: END, entry: NO_VALUE }; flow.nodes.len()];
    let mut pending = Vec::new();
    // The records that the walk has met: a value of their part, whether they are exits, their node and value.
    let mut members: Vec<(ValueId, bool, NodeId, ValueId)> = Vec::new();
    for stamp in 0..pieces.len() as u32 {
        let Piece { reads, exits, is_argument } = pieces[stamp as usize];
        let has_several = |first: u32| list(records, first).nth(1).is_some();
        if is_argument || !has_several(reads) || !has_several(exits) {
            continue;
        }
        members.clear();
        for exit in list(records, exits) {
            let visit = &mut visits[exit.node as usize];
            (visit.writes, visit.exit) = (stamp, exit.value);
        }
        for read in list(records, reads) {
            let visit = &mut visits[read.node as usize];
            (visit.wanted, visit.entry) = (stamp, read.value);
            pending.push((read.node, read.value));
            members.push((read.value, false, read.node, read.value));
        }
        while let Some((node, value)) = pending.pop() {
            for link in flow.preds.of(node) {
                let visit = &mut visits[link.node as usize];
                if visit.writes == stamp {
                    members.push((value, true, link.node, visit.exit));
                    if visit.exit != NO_VALUE {
                        groups.join(value, visit.exit);
                    }
                } else if std::mem::replace(&mut visit.wanted, stamp) != stamp {
                    visit.entry = value;
                    pending.push((link.node, value));
                } else if visit.entry != value {
                    groups.join(value, visit.entry);
                }
            }
        }

        members.iter_mut().for_each(|member| member.0 = groups.leader(member.0));
        if members.iter().all(|member| member.0 == members[0].0) {
            continue;
        }
        members.sort_unstable();
        members.dedup();
        let mut parts = members.chunk_by(|a, b| a.0 == b.0).map(|part| {
            let mut piece = Piece { reads: END, exits: END, is_argument };
            for &(_, is_exit, node, value) in part {
                let first = if is_exit { &mut piece.exits } else { &mut piece.reads };
                let next = std::mem::replace(first, records.len() as u32);
                records.push(Record { node, value, next });
            }
            piece
        });
        pieces[stamp as usize] = parts.next().unwrap_or(pieces[stamp as usize]);
        pieces.extend(parts);
    }
}
