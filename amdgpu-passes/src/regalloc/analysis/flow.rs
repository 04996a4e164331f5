//! The control flow that a bank's values follow, and where code may be added to it.
//!
//! Scalars follow the wave. A vector value follows its own lane, and vector code serves only the lanes
//! that are active. So each way that lanes get from a point where they stop to a point where they go on
//! is an edge here, and it is *frozen*: it takes no code, and both its ends must have every value in the
//! same place. With those edges in the graph, what is right for one thread is right for every lane.

use super::lists::Lists;
use super::masks::{MaskChange, mask_change};
use crate::cfg::{Cfg, DominatorTree, Dominators, Loops};
use crate::ir::{Block, EntityRef, Function, Inst};
use crate::regalloc::bank::Homes;
use crate::regalloc::digest::Concerns;
use amdgpu_opcodes::{Flags, op};
use smallvec::SmallVec;
use std::ops::Range;

/// The index of a node. Nodes are in an order in which each loop is contiguous.
pub type NodeId = u32;

/// No loop.
pub const NO_LOOP: u32 = u32::MAX;

/// A block, or a piece of one between changes of the mask.
#[derive(Clone, Debug)]
pub struct Node {
    pub block: Block,
    /// Its instructions, as positions in the block.
    pub insts: Range<u32>,
    /// The first position that takes code: all its lanes are active there.
    pub head: u32,
    /// The last position that takes code. What follows is its terminators, or narrows the mask.
    pub tail: u32,
    /// How often it is taken to run.
    pub weight: u32,
    /// The innermost loop around it.
    pub in_loop: u32,
    /// Whether it only ever runs with no lane active.
    pub idle: bool,
    /// Whether some of its lanes may stop at its end.
    pub narrows: bool,
}

/// An edge, seen from one end.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Link {
    /// The other end.
    pub node: NodeId,
    /// Whether lanes take it while inactive.
    pub frozen: bool,
    /// Whether the wave takes it too.
    pub real: bool,
}

/// A loop.
#[derive(Clone, Debug)]
pub struct FlowLoop {
    /// Its nodes; the first is the header.
    pub nodes: Range<NodeId>,
    pub parent: u32,
}

/// The blocks in an order in which each comes after its dominators and each loop is contiguous.
#[derive(Clone, Debug)]
pub struct BlockOrder {
    pub blocks: Vec<Block>,
    /// The position of each block in `blocks`; `u32::MAX` for one that the entry doesn't reach.
    pub ranks: Vec<u32>,
    pub loops: Loops,
}

impl BlockOrder {
    pub fn new(function: &Function) -> Self {
        let cfg = Cfg::new(function);
        let loops = Loops::new(&cfg, &Dominators::new(&cfg));
        // Each loop lists its own blocks and the headers of the loops directly in it.
        let outside = loops.loops.len() as u32;
        let mut members = Vec::with_capacity(cfg.order().len());
        for &block in cfg.order() {
            let innermost = loops.innermost(block);
            if let Some(id) = innermost.filter(|&id| loops.loops[id].header == block) {
                members.push((
                    loops.loops[id].parent.map_or(outside, |parent| parent.as_u32()),
                    Err(id.as_u32()),
                ));
            }
            members.push((innermost.map_or(outside, |id| id.as_u32()), Ok(block)));
        }
        let members = Lists::group(outside as usize + 1, &members);
        let mut blocks = Vec::with_capacity(cfg.order().len());
        let mut stack = vec![members.of(outside).iter()];
        while let Some(top) = stack.last_mut() {
            match top.next() {
                Some(&Ok(block)) => blocks.push(block),
                Some(&Err(inner)) => stack.push(members.of(inner).iter()),
                None => drop(stack.pop()),
            }
        }
        let mut ranks = vec![u32::MAX; function.blocks.len()];
        (0..).zip(&blocks).for_each(|(rank, block)| ranks[block.index()] = rank);
        Self { blocks, ranks, loops }
    }
}

/// The graph.
#[derive(Clone, Debug)]
pub struct Flow {
    pub nodes: Vec<Node>,
    pub loops: Vec<FlowLoop>,
    pub succs: Lists<Link>,
    pub preds: Lists<Link>,
}

impl Flow {
    /// The flow of the wave: one node for each block.
    pub fn of_wave(function: &Function, order: &BlockOrder) -> Self {
        Builder::new(function, order).build(None)
    }

    /// The flow of a single lane.
    pub fn of_lanes(function: &Function, order: &BlockOrder, homes: &Homes) -> Self {
        Builder::new(function, order).build(Some(homes))
    }

    /// The loops around `node`, from the innermost outwards.
    pub fn loops_around(&self, node: NodeId) -> impl Iterator<Item = u32> + '_ {
        let some = |id: u32| (id != NO_LOOP).then_some(id);
        std::iter::successors(some(self.nodes[node as usize].in_loop), move |&id| {
            some(self.loops[id as usize].parent)
        })
    }

    /// The one node from which the loop `id` is entered, if it leads nowhere else and takes code.
    pub fn preheader(&self, id: u32) -> Option<NodeId> {
        let header = self.loops[id as usize].nodes.start;
        let mut outside = self.preds.of(header).iter().filter(|link| link.node < header);
        let only = outside.next().filter(|link| !link.frozen && outside.next().is_none())?.node;
        (self.succs.of(only).len() == 1 && !self.nodes[only as usize].idle).then_some(only)
    }

    /// Which nodes a value must have passed to get to which others.
    pub fn dominators(&self) -> DominatorTree {
        DominatorTree::new(self.nodes.len(), |node| self.preds.of(node).iter().map(|link| link.node))
    }

    /// The loop whose header is `node`.
    pub fn loop_headed_by(&self, node: NodeId) -> Option<u32> {
        self.loops_around(node).next().filter(|&id| self.loops[id as usize].nodes.start == node)
    }
}

struct Builder<'a> {
    function: &'a Function,
    order: &'a BlockOrder,
    nodes: Vec<Node>,
    /// The position of the first terminator of each block.
    terminators: Vec<u32>,
    /// The nodes of each block.
    pieces: Vec<Range<NodeId>>,
    edges: Vec<(NodeId, Link)>,
    /// For each block, the nodes at which lanes that were inactive on entry go on.
    wakes: Vec<SmallVec<[NodeId; 2]>>,
    /// Nodes that end by narrowing the mask and saving the old one, with nothing to undo it in their block.
    saves: Vec<NodeId>,
}

impl<'a> Builder<'a> {
    fn new(function: &'a Function, order: &'a BlockOrder) -> Self {
        let blocks = function.blocks.len();
        let (nodes, edges) =
            (Vec::with_capacity(blocks + blocks / 4 + 1), Vec::with_capacity(2 * blocks + 1));
        Self {
            function,
            order,
            nodes,
            terminators: vec![0; blocks],
            pieces: vec![0..0; blocks],
            edges,
            wakes: vec![SmallVec::new(); blocks],
            saves: Vec::new(),
        }
    }

    fn build(mut self, lanes: Option<&Homes>) -> Flow {
        for &block in &self.order.blocks {
            let first = self.nodes.len() as NodeId;
            self.start_node(block, 0, 0);
            let mut tail = self.function.first_terminator(block) as u32;
            self.terminators[block.index()] = tail;
            if let Some(homes) = lanes {
                tail = self.split_at_mask_changes(block, tail, homes);
            }
            self.end_node(tail, self.function[block].insts.len() as u32);
            self.pieces[block.index()] = first..self.nodes.len() as NodeId;
        }
        for &block in &self.order.blocks {
            self.link_block(block, lanes.is_some());
        }
        let loops = self.order.loops.loops.values();
        let mut loops: Vec<_> = loops
            .map(|found| FlowLoop {
                nodes: self.pieces[found.header.index()].clone(),
                parent: found.parent.map_or(NO_LOOP, |parent| parent.as_u32()),
            })
            .collect();
        for (id, node) in self.nodes.iter().enumerate() {
            if let Some(around) = loops.get_mut(node.in_loop as usize) {
                around.nodes.end = id as NodeId + 1;
            }
        }
        for inner in 0..loops.len() {
            let FlowLoop { nodes, parent } = loops[inner].clone();
            if let Some(outer) = loops.get_mut(parent as usize) {
                outer.nodes.end = outer.nodes.end.max(nodes.end);
            }
        }
        let succs = Lists::group(self.nodes.len(), &self.edges);
        for (from, link) in &mut self.edges {
            std::mem::swap(from, &mut link.node);
        }
        let preds = Lists::group(self.nodes.len(), &self.edges);
        for id in 1..self.nodes.len() {
            let Node { block, head, .. } = &self.nodes[id];
            let asleep = *head == 0 && id > 1 && !self.wakes[block.index()].contains(&(id as NodeId));
            self.nodes[id].idle = asleep
                && preds
                    .of(id as NodeId)
                    .iter()
                    .all(|link| link.frozen || self.nodes[link.node as usize].idle);
        }
        Flow { nodes: self.nodes, loops, succs, preds }
    }

    fn start_node(&mut self, block: Block, start: u32, head: u32) -> NodeId {
        let loops = &self.order.loops;
        let in_loop = loops.innermost(block).map_or(NO_LOOP, |id| id.as_u32());
        self.nodes.push(Node {
            block,
            insts: start..start,
            head,
            tail: head,
            weight: loops.weight(block),
            in_loop,
            idle: false,
            narrows: false,
        });
        self.nodes.len() as NodeId - 1
    }

    fn end_node(&mut self, tail: u32, end: u32) -> NodeId {
        let id = self.nodes.len() - 1;
        let node = &mut self.nodes[id];
        (node.tail, node.insts.end) = (tail.max(node.head), end);
        id as NodeId
    }

    /// Ends the current node and starts the next; returns the one that ended.
    fn cut(&mut self, block: Block, tail: u32, end: u32, head: u32) -> NodeId {
        let before = self.end_node(tail, end);
        let after = self.start_node(block, end, head);
        self.edges.push((before, Link { node: after, frozen: false, real: true }));
        before
    }

    fn skip(&mut self, from: NodeId, to: NodeId) {
        let known =
            self.edges.iter_mut().rev().take(4).find(|(source, link)| *source == from && link.node == to);
        match known {
            Some((_, link)) => link.frozen = true,
            None => self.edges.push((from, Link { node: to, frozen: true, real: false })),
        }
    }

    /// Cuts `block` where lanes stop and go on, and returns the tail of its last node.
    fn split_at_mask_changes(&mut self, block: Block, terminators: u32, homes: &Homes) -> u32 {
        let function = self.function;
        let insts = &function[block].insts;
        let is_entry = self.nodes.len() == 1;
        if is_entry {
            // Helper lanes hold arguments before they are switched on; their edge starts at this empty node.
            self.cut(block, 0, 0, 0);
        }
        let first = self.nodes.len() as NodeId - 1;
        let mut stopped: Vec<(NodeId, Inst)> = Vec::new();
        let mut strict = false;
        for (position, &inst) in
            (0u32..).zip(insts).filter(|&(_, &inst)| homes.concerns(inst).contains(Concerns::MASK))
        {
            match mask_change(function, inst) {
                Some(MaskChange::EnterStrict) => strict = true,
                Some(MaskChange::ExitStrict) => strict = false,
                Some(MaskChange::Narrow) if !strict && position < terminators => {
                    // Lanes that a branch on EXEC takes away leave here, so the tail starts here.
                    let branches =
                        insts[terminators as usize..].iter().any(|&inst| is_exec_branch(function, inst));
                    let rest = &insts[position as usize + 1..];
                    if branches && rest.iter().all(|&inst| mask_change(function, inst).is_none()) {
                        return position;
                    }
                    let node = self.cut(block, position, position + 1, position + 1);
                    self.nodes[node as usize].narrows = true;
                    stopped.push((node, inst));
                }
                Some(MaskChange::Narrow) if !strict => {
                    self.nodes.iter_mut().rev().take(1).for_each(|node| node.narrows = true)
                }
                Some(MaskChange::Widen) if !strict => {
                    let here = self.nodes.len() - 1;
                    let since = &insts[self.nodes[here].insts.start as usize..position as usize];
                    if since.iter().any(|&inst| touches_vectors(function, inst)) || here as NodeId != first {
                        self.cut(block, position.min(terminators), position, position + 1);
                    } else {
                        self.nodes[here].head = position + 1;
                    }
                    let awake = self.nodes.len() as NodeId - 1;
                    match stopped.pop() {
                        Some((from, _)) => self.skip(from, awake),
                        None if is_entry => self.skip(0, awake),
                        None => self.wakes[block.index()].push(awake),
                    }
                }
                _ => {}
            }
        }
        let saves = |&&(_, inst): &&(NodeId, Inst)| function.opcode(inst).name().contains("SAVEEXEC");
        self.saves.extend(stopped.iter().filter(saves).map(|&(node, _)| node));
        terminators
    }

    fn link_block(&mut self, block: Block, lanes: bool) {
        let function = self.function;
        let from = self.pieces[block.index()].end - 1;
        let terminators = &function[block].insts[self.terminators[block.index()] as usize..];
        let branch = terminators.iter().copied().find(|&inst| lanes && is_exec_branch(function, inst));
        let target = branch.and_then(|inst| function.operands(inst).first()?.block());
        let taken_when_empty = branch.is_some_and(|inst| function.opcode(inst) == op::S_CBRANCH_EXECZ);
        // In a waterfall loop the lanes that go round again are those that skipped its body.
        let takes_turns =
            |&inst: &Inst| matches!(function.opcode(inst), op::S_XOR_B32_term | op::S_XOR_B64_term);
        let is_waterfall = branch.is_some() && !taken_when_empty && terminators.iter().any(takes_turns);
        let in_same_loop = |&node: &NodeId| {
            node <= from && self.nodes[node as usize].in_loop == self.nodes[from as usize].in_loop
        };
        let waiting = self.saves.iter().copied().rev().take_while(|_| is_waterfall).find(in_same_loop);
        let succs = &function[block].succs;
        for (index, edge) in succs.iter().enumerate() {
            if succs[..index].iter().any(|earlier| earlier.to == edge.to) {
                continue;
            }
            let node = self.pieces[edge.to.index()].start;
            let empty =
                branch.is_some() && ((Some(edge.to) == target) == taken_when_empty || succs.len() == 1);
            self.edges.push((from, Link { node, frozen: empty || waiting.is_some(), real: true }));
            match waiting {
                _ if empty => self.skip_to_wakes(from, edge.to),
                Some(stopped) => self.skip(stopped, node),
                None => {}
            }
        }
    }

    /// Adds the edges of lanes that leave `from` inactive, towards `first`.
    fn skip_to_wakes(&mut self, from: NodeId, first: Block) {
        let mut seen = SmallVec::<[Block; 8]>::from_elem(first, 1);
        let mut next = 0;
        while let Some(&block) = seen.get(next) {
            next += 1;
            let wakes = self.wakes[block.index()].clone();
            for &awake in &wakes {
                self.skip(from, awake);
            }
            for edge in self.function[block].succs.iter().filter(|_| wakes.is_empty()) {
                if !seen.contains(&edge.to) {
                    seen.push(edge.to);
                }
            }
        }
    }
}

fn is_exec_branch(function: &Function, inst: Inst) -> bool {
    matches!(function.opcode(inst), op::S_CBRANCH_EXECZ | op::S_CBRANCH_EXECNZ)
}

fn touches_vectors(function: &Function, inst: Inst) -> bool {
    let opcode = function.opcode(inst);
    let is_vector = |operand: crate::ir::RegOperand| match operand.virt() {
        Some(vreg) => function.vregs[vreg].class.is_some_and(|class| !function.target.class(class).is_sgpr()),
        None => operand.phys().is_some_and(|reg| reg.is_vector()),
    };
    opcode.has(Flags::CALL) || !function.is_debug(inst) && function.reg_operands(inst).any(is_vector)
}
