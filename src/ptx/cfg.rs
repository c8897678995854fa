//! A function's control-flow graph: where control can go, whatever the data.

use super::{
    isa::Effect,
    module::{Body, Symbol},
};
use itertools::Itertools;

/// Basic blocks, in the order of their instructions. A last, empty one stands for leaving the function.
#[derive(Default)]
pub struct Cfg {
    blocks: Vec<Block>,
}

struct Block {
    /// Its first instruction.
    start: usize,
    successors: Vec<usize>,
}

impl Cfg {
    pub(super) fn new(body: &Body) -> Self {
        let end = body.instructions.len();
        // Where an instruction may go instead of on to the next.
        let targets = |index: usize| match body.instructions[index].effect {
            Effect::Branch => Some(Vec::from_iter(body.branch_targets(index).map(|label| body.labels[label].position))),
            Effect::Return | Effect::Exit => Some(vec![end]),
            Effect::Trap => Some(Vec::new()),
            _ => None,
        };
        let after_jumps = (0..end).filter(|&index| targets(index).is_some()).map(|index| index + 1);
        let labels = body.labels.iter().map(|label| label.position);
        let starts = labels.chain(after_jumps).chain([0, end]).sorted().dedup().collect_vec();
        let block = |(index, &start): (usize, &usize)| {
            let successors = starts.get(index + 1).into_iter().flat_map(|&next| {
                let targets = targets(next - 1);
                let goes_on = targets.is_none() || body.instructions[next - 1].guard.is_some();
                targets.into_iter().flatten().chain(goes_on.then_some(next))
            });
            Block { start, successors: successors.map(|to| starts.partition_point(|&start| start < to)).collect() }
        };
        Self { blocks: starts.iter().enumerate().map(block).collect() }
    }

    fn block_of(&self, instruction: usize) -> usize {
        self.blocks.partition_point(|block| block.start <= instruction) - 1
    }

    /// For each block, whether control can get there from the end of `from`, without passing through `avoided`.
    fn reached_after(&self, from: usize, avoided: Option<usize>) -> Vec<bool> {
        let (mut reached, mut pending) = (vec![false; self.blocks.len()], self.blocks[from].successors.clone());
        while let Some(block) = pending.pop() {
            if !std::mem::replace(&mut reached[block], true) && Some(block) != avoided {
                pending.extend(&self.blocks[block].successors);
            }
        }
        reached
    }

    /// Tells of an instruction whether it can ever run.
    pub fn reachability(&self) -> impl Fn(usize) -> bool {
        let reached = self.reached_after(0, None);
        move |instruction| self.block_of(instruction) == 0 || reached[self.block_of(instruction)]
    }

    /// Whether the instruction `later` post-dominates `earlier`, and no loop leads back from it.
    pub fn always_follows(&self, earlier: usize, later: usize) -> bool {
        let (from, to) = (self.block_of(earlier), self.block_of(later));
        let reached = self.reached_after(from, Some(to));
        let post_dominates = if from == to { earlier < later } else { reached[to] && !reached[self.blocks.len() - 1] };
        post_dominates && !self.reached_after(to, None)[from]
    }
}

impl Body {
    /// The labels that an instruction names, itself or through a table.
    pub fn branch_targets(&self, instruction: usize) -> impl Iterator<Item = usize> {
        self.instructions[instruction].symbols().flat_map(|symbol| match symbol {
            Symbol::Label(label) => vec![label],
            Symbol::Targets(table) => self.branch_tables[table].clone(),
            _ => Vec::new(),
        })
    }
}

#[cfg(test)]
mod tests {
    use crate::ptx::tests::kernel;

    /// Whether the first `bar.sync` is always followed by the `membar`.
    fn follows(body: &str) -> bool {
        let module = kernel(body);
        let body = module.functions[0].body.as_ref().unwrap();
        let find = |word| body.instructions.iter().position(|it| module.spelling(it).starts_with(word)).unwrap();
        body.cfg.always_follows(find("bar"), find("membar"))
    }

    #[test]
    fn an_instruction_follows_only_if_no_way_out_avoids_it_and_no_loop_leads_back() {
        assert!(follows("bar.sync 0; membar.gl;"));
        assert!(follows("bar.sync 0; @%p0 bra A; add.u32 %r0, %r0, 1; A: membar.gl;"));
        assert!(follows("bar.sync 0; @%p0 trap; membar.gl;"));
        assert!(!follows("membar.gl; bar.sync 0;"));
        assert!(!follows("bar.sync 0; @%p0 ret; membar.gl;"));
        assert!(!follows("bar.sync 0; @%p0 bra A; membar.gl; A:"));
        assert!(!follows("A: bar.sync 0; membar.gl; @%p0 bra A;"));
        assert!(!follows("T: .branchtargets A, B; bar.sync 0; brx.idx %r0, T; A: membar.gl; B: ret;"));
    }
}
